from django.urls import path

from . import views

urlpatterns = [path("orders", views.create_orders), path("orders/<int:order_id>", views.show_order)]
