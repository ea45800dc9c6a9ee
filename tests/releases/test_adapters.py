import gc
import weakref
from types import SimpleNamespace

from gcs.releases.adapters import UnbatchedStream


def test_a_closed_stream_of_single_messages_is_freed_without_the_collector():
    stream = UnbatchedStream(SimpleNamespace())
    stream.reading_into(SimpleNamespace(writer=stream, closed=lambda: None)).closed()
    freed = weakref.ref(stream)
    gc.disable()
    try:
        del stream
        assert freed() is None
    finally:
        gc.enable()
