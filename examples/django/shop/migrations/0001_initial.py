import django.db.models.deletion
from django.db import migrations, models

import rimeid
import rimeid.django


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Order",
            fields=[
                (
                    "id",
                    rimeid.django.IdField(default=rimeid.next_id, editable=False, primary_key=True, serialize=False),
                ),
                ("customer", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Line",
            fields=[
                (
                    "id",
                    rimeid.django.IdField(default=rimeid.next_id, editable=False, primary_key=True, serialize=False),
                ),
                ("product", models.TextField()),
                (
                    "order",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="lines", to="shop.order"
                    ),
                ),
            ],
        ),
    ]
