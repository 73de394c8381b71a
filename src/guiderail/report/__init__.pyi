from . import style as style
from .diagnosis import Evidence as Evidence
