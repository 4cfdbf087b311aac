"""How a data set draws its marks, if its pictures are marks on a plain background as MNIST's are."""

from pydantic import BaseModel

Span = tuple[float, float, float]  # the least, the median and the most over the images


class MarkStyle(BaseModel, frozen=True, allow_inf_nan=False, defer_build=True):
    background: Span
    contrast: Span  # the strongest ink less the background: negative for dark ink
    extent: Span  # the longer side of the box around the mark, in pixels
    row: Span  # of the centre of mass
    column: Span
    stroke: float  # the usual width, in pixels


# Measured once, which spares each run the time. A test measures it again.
MNIST_STYLE = MarkStyle(
    background=(0, 0, 0),
    contrast=(254, 255, 255),
    extent=(13, 20, 20),
    row=(13.48, 13.99, 14.5),
    column=(13.49, 14.01, 14.5),
    stroke=1.96,
)
