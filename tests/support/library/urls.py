from django.contrib import admin
from django.urls import path

from .models import Author, Book


class Books(admin.TabularInline):
    model = Book
    fields = ("pages",)
    extra = 2


admin.site.register(Author, inlines=[Books], search_fields=["id"], ordering=["id"])
admin.site.register(Book, autocomplete_fields=["author"])
urlpatterns = [path("admin/", admin.site.urls)]
