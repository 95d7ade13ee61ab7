from django.db import models

from rimeid.django import IdField


class Keyed(models.Model):
    id = IdField(primary_key=True)

    class Meta:
        abstract = True


class Author(Keyed):
    name = models.CharField(max_length=50)
    discord_id = IdField(null=True, blank=True)

    def natural_key(self):
        return (self.name,)


class Poet(Author):
    pass


class Profile(models.Model):
    author = models.OneToOneField(Author, models.CASCADE, primary_key=True)


class Shelf(models.Model):
    """Has an ordinary key."""


class Book(Keyed):
    author = models.ForeignKey(Author, models.CASCADE, related_name="books")
    editor = models.ForeignKey(Poet, models.CASCADE, null=True, blank=True, related_name="+")
    readers = models.ManyToManyField(Author, blank=True, related_name="+")
    shelf = models.ForeignKey(Shelf, models.CASCADE, null=True, blank=True)
    pages = models.BigIntegerField(default=100)
