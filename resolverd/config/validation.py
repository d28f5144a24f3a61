"""What config and playbooks share: value types, and errors that name the file, the key and the remedy."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from resolverd.errors import UsageError
from resolverd.util.text import one_line, os_encodable


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False, extra="forbid")
    # The key that a string sets, if it is written in place of the whole mapping.
    short_form_key: ClassVar[str | None] = None

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if isinstance(given, str) and cls.short_form_key:
            return {cls.short_form_key: given}
        if not isinstance(given, Mapping):
            return given
        if cls.model_config.get("extra") == "forbid":
            for key in given:
                if key not in cls.key_names():
                    raise ValueError(cls.unknown_key(key))
        # A key whose entries are all commented out is null, and means the default.
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def defaults(cls) -> Self:
        """Returns the defaults unvalidated: building a validator for each omitted section would slow every run."""
        return cls.model_construct()

    @classmethod
    def key_names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def unknown_key(cls, key: str) -> str:
        import difflib

        (nearest,) = difflib.get_close_matches(key.lower(), cls.key_names(), n=1, cutoff=0)
        return f"unknown key {one_line(key, 60)!r}; the nearest valid one is {nearest!r}"

    @classmethod
    def parse(cls, given: Mapping[str, Any], file: Path) -> Self:
        try:
            return cls.model_validate(given, context=file.parent)
        except ValidationError as error:
            raise UsageError(f"{file}: {_describe(error.errors()[0])}") from None

    def given(self) -> dict[str, Any]:
        """Returns the keys that the user set, without the defaults."""
        return {key: getattr(self, key) for key in self.model_fields_set}


def _describe(error: Any) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
    if error["type"] == "value_error":
        message = str(error["ctx"]["error"])
    elif error["type"] == "missing" or error["input"] is None:
        message = "missing; add it"
    else:
        wanted = "a mapping of keys" if error["type"] == "model_type" else error["msg"].split(", unable")[0]
        message = f"got {one_line(repr(error['input']), 60)}; it should be {wanted.removeprefix('Input should be ')}"
        if error["type"] == "string_type":
            message += " (put text that has a colon or brackets in quotes)"
    return f"{key}: {message}" if key else message


def as_list(value: Any) -> Any:
    return [item for item in value if item is not None] if isinstance(value, list | tuple) else [value]


def as_word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _as_text(value: Any) -> Any:
    if isinstance(value, str) and ("\0" in value or not value.strip()):
        raise ValueError("is blank or holds a NUL; fill it in or remove it")
    return os_encodable(value) if isinstance(value, str) else value


def _as_path(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str):
        return value
    return Path(os.path.normpath(Path(info.context or "", os.path.expanduser(_as_text(value).strip()))))


def _relative(paths: tuple[str, ...]) -> tuple[str, ...]:
    if any(os.path.isabs(path) or ".." in Path(path).parts for path in paths):
        raise ValueError("must be inside the repo; write paths relative to its root")
    return paths


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(as_list)]
RepoPath = Annotated[Text, AfterValidator(lambda path: _relative((path,))[0])]
RepoPaths = Annotated[Texts, AfterValidator(_relative)]
Land = Annotated[Literal["apply", "branch", "pr"], BeforeValidator(as_word)]
Flag = Annotated[bool, BeforeValidator(as_word)]
Seconds = Annotated[float, Field(gt=0)]
Days = Annotated[float, Field(ge=0)]
# Relative to the file that names it.
FilePath = Annotated[Path, BeforeValidator(_as_path)]
