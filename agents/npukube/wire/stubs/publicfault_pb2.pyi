from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FaultReport(_message.Message):
    __slots__ = ("id", "sent_ms", "version", "resource", "faults")
    ID_FIELD_NUMBER: _ClassVar[int]
    SENT_MS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    FAULTS_FIELD_NUMBER: _ClassVar[int]
    id: str
    sent_ms: int
    version: str
    resource: str
    faults: _containers.RepeatedCompositeFieldContainer[ReportedFault]
    def __init__(self, id: _Optional[str] = ..., sent_ms: _Optional[int] = ..., version: _Optional[str] = ..., resource: _Optional[str] = ..., faults: _Optional[_Iterable[_Union[ReportedFault, _Mapping]]] = ...) -> None: ...

class ReportedFault(_message.Message):
    __slots__ = ("id", "type", "code", "time_ms", "assertion", "affected")
    ID_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    TIME_MS_FIELD_NUMBER: _ClassVar[int]
    ASSERTION_FIELD_NUMBER: _ClassVar[int]
    AFFECTED_FIELD_NUMBER: _ClassVar[int]
    id: str
    type: str
    code: str
    time_ms: int
    assertion: str
    affected: _containers.RepeatedCompositeFieldContainer[AffectedNode]
    def __init__(self, id: _Optional[str] = ..., type: _Optional[str] = ..., code: _Optional[str] = ..., time_ms: _Optional[int] = ..., assertion: _Optional[str] = ..., affected: _Optional[_Iterable[_Union[AffectedNode, _Mapping]]] = ...) -> None: ...

class AffectedNode(_message.Message):
    __slots__ = ("name", "chips")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CHIPS_FIELD_NUMBER: _ClassVar[int]
    name: str
    chips: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., chips: _Optional[_Iterable[int]] = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ("code", "reason")
    CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    code: int
    reason: str
    def __init__(self, code: _Optional[int] = ..., reason: _Optional[str] = ...) -> None: ...
