from .statistics import contrast as contrast
from .statistics import estimate as estimate
