"""Finds where a loaded library keeps the address of a C function that it imports."""

import ctypes
import mmap
import struct
from collections.abc import Iterator

_RTLD_DI_LINKMAP = 2
_STRINGS, _SYMBOLS = 5, 6
_RELOCATION_TABLES = ((23, 2), (7, 8))  # The tags of each one's address and size.
_ENTRY, _RELOCATION = struct.Struct("=qQ"), struct.Struct("=QQ8x")
_SYMBOL_BYTES = 24
_libc = ctypes.CDLL(None)


class _LinkMap(ctypes.Structure):
    _fields_ = (("base", ctypes.c_size_t), ("name", ctypes.c_char_p), ("dynamic", ctypes.c_size_t))


def import_slots(library: str, function: str) -> list[ctypes.c_void_p]:
    """The library calls whatever address is stored in them. Empty if they cannot be reached."""
    if ctypes.sizeof(ctypes.c_void_p) != 8 or not hasattr(_libc, "dlinfo"):
        return []
    link_map = ctypes.POINTER(_LinkMap)()
    handle = ctypes.c_void_p(ctypes.CDLL(library)._handle)
    if _libc.dlinfo(handle, _RTLD_DI_LINKMAP, ctypes.byref(link_map)):
        return []
    addresses = [at for at, name in _imports(link_map.contents) if name == function.encode()]
    for address in addresses:
        page = ctypes.c_void_p(address - address % mmap.PAGESIZE)
        if _libc.mprotect(page, ctypes.c_size_t(mmap.PAGESIZE), mmap.PROT_READ | mmap.PROT_WRITE):
            return []
    return [ctypes.c_void_p.from_address(address) for address in addresses]


def _imports(library: _LinkMap) -> Iterator[tuple[int, bytes]]:
    entries = dict(_dynamic_entries(library.dynamic))

    def address(tag: int) -> int:
        # glibc has added the base already, and musl has not.
        return entries[tag] + (library.base if entries[tag] < library.base else 0)

    for address_tag, size_tag in _RELOCATION_TABLES:
        if address_tag not in entries:
            continue
        table = ctypes.string_at(address(address_tag), entries[size_tag])
        for offset, info in _RELOCATION.iter_unpack(table):
            if symbol := info >> 32:
                name = ctypes.c_uint32.from_address(address(_SYMBOLS) + symbol * _SYMBOL_BYTES)
                yield library.base + offset, ctypes.string_at(address(_STRINGS) + name.value)


def _dynamic_entries(address: int) -> Iterator[tuple[int, int]]:
    while (entry := _ENTRY.unpack(ctypes.string_at(address, _ENTRY.size)))[0]:
        yield entry
        address += _ENTRY.size
