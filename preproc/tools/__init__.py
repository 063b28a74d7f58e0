"""Tools around steps: exporting them, checking them in every mode, and looking at tokens."""

from preproc.tools.checking import check
from preproc.tools.export import export_saved_model
from preproc.tools.showing import show

__all__ = ["check", "export_saved_model", "show"]
