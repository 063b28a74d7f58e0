"""The base class of the built-in steps: their config, pickled form and `repr`."""

import functools
import inspect
import json
import reprlib
import sys
from typing import Any, ClassVar, Self

from preproc.decorator.tf_internals import skip_autograph, skip_autograph_within

FORMAT_VERSION = 1


@skip_autograph
class Step:
    """A picklable callable that is defined by its constructor's arguments.

    A subclass keeps each argument, as JSON-like data or another step, in an attribute of the same name.
    """

    written_in = "portable"
    _classes: ClassVar[dict[str, type["Step"]]] = {}

    def __init_subclass__(cls) -> None:
        Step._classes[_stored_name(cls)] = cls
        skip_autograph_within(cls)

    @classmethod
    @functools.cache
    def _parameters(cls) -> dict[str, inspect.Parameter]:
        """The constructor's parameters, following `**options` up to the base class that names them."""
        found: dict[str, inspect.Parameter] = {}
        for base in cls.__mro__[:-1]:
            if "__init__" in vars(base):
                _, *parameters = inspect.signature(vars(base)["__init__"]).parameters.values()
                found |= {
                    p.name: p for p in parameters if p.kind is not p.VAR_KEYWORD and p.name not in found
                }
                if all(p.kind is not p.VAR_KEYWORD for p in parameters):
                    break
        return found

    @classmethod
    def has_argument(cls, name: str) -> bool:
        """Whether the constructor takes `name`."""
        return name in cls._parameters()

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._parameters()}

    def replace(self, **changes: Any) -> Self:
        """A step like this one, with some of the constructor's arguments changed."""
        return type(self)(**self._arguments() | changes)

    def __setattr__(self, name: str, value: Any) -> None:
        # Much is worked out from the arguments, so a new value from outside the class builds the step anew.
        if (
            name in vars(self)
            and self.has_argument(name)
            and sys._getframe(1).f_locals.get("self") is not self
        ):
            name, value = "__dict__", vars(self.replace(**{name: value}))
        super().__setattr__(name, value)

    def get_config(self) -> dict[str, Any]:
        """Everything that `from_config` needs to build an equal step, as JSON-like data."""
        arguments = {name: _stored(value) for name, value in self._arguments().items()}
        return {"format_version": FORMAT_VERSION, **arguments}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Builds a step from the result of `get_config`."""
        arguments = dict(config)
        version = arguments.pop("format_version", FORMAT_VERSION)
        if version not in range(1, FORMAT_VERSION + 1):
            raise ValueError(
                f"This {cls.__name__} was stored in format version {version!r}, and this release of preproc "
                f"reads versions up to {FORMAT_VERSION}. Upgrade preproc."
            )
        return cls(**{name: _restored(value) for name, value in arguments.items()})

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_config, ({"format_version": FORMAT_VERSION, **self._arguments()},)

    def __repr__(self) -> str:
        parameters = self._parameters()
        shown = [
            f"{name}={repr(value) if isinstance(value, Step) else reprlib.repr(value)}"
            for name, value in self._arguments().items()
            if value != parameters[name].default
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


def _stored_name(cls: type) -> str:
    return cls.__name__ if cls.__module__.startswith("preproc.") else f"{cls.__module__}.{cls.__qualname__}"


def _stored(value: Any) -> Any:
    if isinstance(value, Step):
        return {"step": _stored_name(type(value)), "arguments": value.get_config()}
    return json.loads(json.dumps(value)) if isinstance(value, (tuple, list, dict)) else value


def _restored(value: Any) -> Any:
    if not (
        isinstance(value, dict) and value.keys() == {"step", "arguments"} and isinstance(value["step"], str)
    ):
        return value
    # A name is only looked up, which loads it if it is preproc's. Any other import would run code that a
    # file chose.
    getattr(sys.modules["preproc"], value["step"], None)
    if value["step"] not in Step._classes:
        raise ValueError(
            f"The config holds a step of the unknown class {value['step']!r}. Import the module that defines "
            "it, or upgrade preproc."
        )
    return Step._classes[value["step"]].from_config(value["arguments"])
