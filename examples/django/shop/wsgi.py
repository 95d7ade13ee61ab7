import os

from django.core.wsgi import get_wsgi_application

import rimeid

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
application = get_wsgi_application()

# Optional: a wrong node or store now stops the server from starting, where it would have failed the first request.
rimeid.next_id()
