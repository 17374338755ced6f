"""The base of the structs into which API objects are decoded."""

from msgspec import Struct


class Fields(Struct, rename="camel", omit_defaults=True, frozen=True):
    pass
