from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from rota.agent.headless.dialects import EventParser, dialect_of
from rota.agent.headless.report import Report
from rota.core.redaction import Redactor

PRINTED = (
    'Warning {"type": "error"}\r\n'
    '{"type": "message", "role": "assistant", "content": "Caf", "delta": true}\r\n'
    '{"type": "message", "role": "assistant", "content": "é", "delta": true}\r\n'
    "{not JSON\r\n"
    '{"type": "tool_result", "error": 7}\r\n'
    '{"type": "result", "status": "error", "error": {"message": "Late"}}'
).encode()


@given(st.lists(st.integers(0, len(PRINTED))))
def test_output_reads_the_same_however_it_is_split(cuts):
    log = bytearray()
    report = Report(log.extend, Redactor())
    events = EventParser(dialect_of("gemini"), report, log.extend)
    bounds = [0, *sorted(cuts), len(PRINTED)]
    for start, end in pairwise(bounds):
        events.feed(PRINTED[start:end])
    events.finish()
    lines = ['Warning {"type": "error"}', "Café", "{not JSON", '{"type": "tool_result", "error": 7}']
    assert (log.decode().splitlines(), report.error) == (lines, "Late")
