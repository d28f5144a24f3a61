"""How to reach the Temporal server that passes fixes to a team's workers."""

import ipaddress
import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from resolverd.config.validation import FilePath, Flag, Model, Seconds, Text

API_KEY = "TEMPORAL_API_KEY"


def _with_port(address: str) -> str:
    found = re.fullmatch(r"(\[[\da-fA-F:]+\]|[\w.-]+)(?::(\d{1,5}))?", address.strip())
    if not found or int(found[2] or 0) > 65535:
        raise ValueError("is not an address; write a host and a port, such as temporal.example.com:7233")
    return f"{found[1]}:{found[2] or 7233}"


class TemporalSettings(Model):
    address: Annotated[Text, AfterValidator(_with_port)]
    namespace: Text = "default"
    # With the length in the pattern, pydantic's compiled form would take 9 MiB.
    task_queue: Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=100)] = "resolverd"
    # None: if there is an API key, or one of the next four is set.
    tls: Flag | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    server_name: Text | None = None
    # How long the server and the workers may be silent before a fix is made here instead.
    wait: Seconds = 15
    short_form_key = "address"

    @model_validator(mode="after")
    def _agrees_on_tls(self) -> Self:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("cert_file and key_file go together; give both")
        if self.tls is False and self.has_tls_options:
            raise ValueError("tls is false, though a certificate or server_name is set; remove one or the other")
        return self

    @property
    def has_tls_options(self) -> bool:
        return bool(self.ca_file or self.cert_file or self.server_name)

    @property
    def is_on_loopback(self) -> bool:
        host = self.address.rpartition(":")[0].strip("[]")
        try:
            return host == "localhost" or ipaddress.ip_address(host).is_loopback
        except ValueError:
            return False
