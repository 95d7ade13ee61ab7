from django.db import models

from rimeid.django import IdField


class Order(models.Model):
    id = IdField(primary_key=True)
    customer = models.TextField()


class Line(models.Model):
    id = IdField(primary_key=True)
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    product = models.TextField()
