"""A spec's two forms, each built when it is first needed and shared by all tokenizers with that spec."""

import weakref
from typing import TYPE_CHECKING, Any, cast

from preproc.arrays.frameworks import require
from preproc.tokenizers.locking import building
from preproc.tokenizers.spec import Spec

if TYPE_CHECKING:
    from preproc.tokenizers.engine.decode import Detokenizer
    from preproc.tokenizers.engine.encoding import Engine


class _built_once:
    """Like `functools.cached_property`, under the lock that a fork waits for."""

    def __init__(self, build: Any) -> None:
        self._build = build

    def __get__(self, forms: Any, owner: type) -> Any:
        name = self._build.__name__
        with building:
            if name not in vars(forms):
                vars(forms)[name] = self._build(forms)
        return vars(forms)[name]


class Forms:
    """Nothing here is imported or compiled before it is used."""

    def __init__(self, spec: Spec, specials: bool) -> None:
        # Weak, as a cycle would keep a dropped tokenizer's tables until the next full garbage collection.
        self._owner, self._specials = weakref.ref(spec), specials

    @property
    def _spec(self) -> Spec:
        return cast(Spec, self._owner())

    @staticmethod
    def of(spec: Spec, specials: bool) -> "Forms":
        """The forms of this very spec object. They live on it, so that they go when it does."""
        return vars(spec).setdefault("_forms", {}).setdefault(specials, Forms(spec, specials))

    @_built_once
    def engine(self) -> "Engine":
        from preproc.tokenizers.engine.encoding import Engine

        return Engine(self._spec, self._specials)

    @_built_once
    def detokenizer(self) -> "Detokenizer":
        from preproc.tokenizers.engine.decode import Detokenizer

        return Detokenizer(self._spec, self._normalize)

    @_built_once
    def graph(self) -> Any:
        require("tensorflow_text", "A tokenizer in a TF graph")
        from preproc.tokenizers.graph import Graph

        return Graph(self._spec, self._specials, self._normalize)

    def _normalize(self, text: str) -> str:
        return str(self._normalizer(text))

    @_built_once
    def _normalizer(self) -> Any:
        from preproc.tokenizers.engine.building import normalizer

        return normalizer(self._spec)[1]
