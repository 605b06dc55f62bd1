"""A result table that can also be saved as a spec."""

from phonlang.options.value_types import FilePath
from phonlang.output.table import Table
from phonlang.tables.files import PathLike
lazy from phonlang.specs.spec import Spec
lazy from phonlang.specs.writer import save_spec


class SpecTable(Table):
    """The weights or the ranking of a spec's constraints. Subclasses define `text`."""

    _spec: Spec

    def text(self, folder: PathLike = ".") -> str:
        raise NotImplementedError

    def save(self, path: PathLike) -> None:
        """Write the spec if `path` ends in .phon, and otherwise the table."""
        if (path := FilePath().convert(path, "path")).suffix.lower() == ".phon":
            save_spec(path, self.text(path.parent), self._spec)
        else:
            super().save(path)
