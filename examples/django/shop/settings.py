import os

ALLOWED_HOSTS = ["localhost", "127.0.0.1"]
INSTALLED_APPS = ["shop"]
ROOT_URLCONF = "shop.urls"
# The host, the user and the password come from PGHOST, PGUSER and PGPASSWORD.
DATABASES = {
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"], "CONN_MAX_AGE": 60},
}
SERIALIZATION_MODULES = {"json": "rimeid.django.json"}
