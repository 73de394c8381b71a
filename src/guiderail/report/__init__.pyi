from . import style as style
from .curves import draw_curves as draw_curves
from .diagnosis import Evidence as Evidence
from .display import dollars as dollars
from .display import number as number
from .gif import Reel as Reel
from .gif import write_gif as write_gif
from .terms import readable as readable
