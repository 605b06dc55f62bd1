"""The options for loading a spec or a bare feature table."""

from typing import Literal, Protocol

from phonlang.options.fields import argument, option
from phonlang.options.value_types import OneOf
from phonlang.tables.files import PathLike
from phonlang.tables.options import EncodingOptions
lazy from phonlang.specs.spec import Spec


class HasSpec(Protocol):
    """A `Language`, for the packages that `phonlang.language` itself imports."""

    # An annotated attribute would import `Spec` when the protocol is defined.
    @property
    def spec(self) -> Spec: ...


class FeatureTableOptions(EncodingOptions):
    segments_in: Literal["rows", "columns"] | None = option(
        OneOf(["rows", "columns"]),
        "The orientation of a feature table that is given instead of a spec: `rows` if each row "
        "is a segment, or `columns` if each column is. By default it is detected.",
        default=None,
    )


class LoadOptions(FeatureTableOptions):
    spec: PathLike = argument(
        "The path of a `.phon` spec or a feature table, or the name of a bundled language.",
        kw_only=False,
    )
