from .statistics import estimate as estimate
