from .arrays import read_arrays as read_arrays
from .arrays import write_arrays as write_arrays
from .tables import labelled as labelled
from .tables import read_table as read_table
from .tables import write_table as write_table
