from .assembly import Delivery as Delivery
from .assembly import MarkedGroups as MarkedGroups
from .assembly import assemble as assemble
from .catalogue import Catalogue as Catalogue
from .catalogue import read_catalogue as read_catalogue
from .deliveries import read_delivery as read_delivery
from .drafting import draft_programme as draft_programme
from .drafting import write_draft as write_draft
