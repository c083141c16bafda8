from .errors import Blocked as Blocked
from .errors import InputError as InputError
from .gates import Gate as Gate
from .models.item import Item as Item
from .models.item import ItemSpec as ItemSpec
from .responses import Responses as Responses
