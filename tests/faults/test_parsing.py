import json

from hypothesis import given, settings
from hypothesis import strategies as st

from treeward.errors import TreewardError
from treeward.pool.record import Intent, LeaseRecord, Record, Stage, decode, encode
from treeward.process.identity import Identity

steady = settings(derandomize=True, database=None, deadline=None)
words = st.text('a /"\\\n\x1b\u00e9\udcff', max_size=6)
paths = words.map("/".__add__)
processes = st.builds(Identity, words, words, words, st.integers(1), st.integers(0))
identities = st.none() | processes
records = st.builds(
    Record,
    path=paths,
    flavor=st.just("git"),
    store=paths,
    worktree_id=words,
    repo=paths,
    seeds=st.dictionaries(st.sampled_from([".env", "a b/c", "\udcff"]), st.lists(st.integers())),
    lease=st.none()
    | st.builds(
        LeaseRecord,
        st.uuids().map(str),
        words,
        words,
        identities,
        spare=st.lists(words),
        sharers=st.lists(processes),
    ),
    intent=st.none() | st.builds(Intent, st.sampled_from(Stage), identities),
)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words | st.sampled_from(["..", "a:b", "\0"]),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)


@steady
@given(records)
def test_a_record_reads_back_as_it_was_written(record):
    assert encode(decode(encode(record), "record")) == encode(record)


@steady
@given(st.binary() | anything.map(lambda value: json.dumps(value).encode()))
def test_noise_is_refused_with_a_message(content):
    try:
        decode(content, "record")
    except TreewardError as error:
        assert str(error).startswith("record ")
    else:
        raise AssertionError("noise was read as a record")


@settings(steady, max_examples=200)
@given(records, st.data(), anything)
def test_a_record_with_one_bad_field_is_refused_or_usable(record, data, value):
    fields = json.loads(encode(record))
    lease = fields["lease"] or {}
    parts = (fields, lease, lease.get("task"), lease.get("agent"), fields["intent"])
    part = data.draw(st.sampled_from([each for each in parts if each]))
    part[data.draw(st.sampled_from(sorted(part)))] = value
    try:
        found = decode(json.dumps(fields).encode(), "record")
    except TreewardError:
        return
    assert found.path.startswith("/") and type(found.port) is int
    assert not any(path.startswith("/") or ".." in path.split("/") for path in found.seeds)
    if found.lease:
        assert all(type(name) is str for name in found.lease.spare) and type(found.lease.spare) is list
        assert found.lease.id and ":" not in found.lease.id
        assert found.lease.process is None or found.lease.process[3] > 0
        assert all(type(commit) is str for commit in found.lease.task.begins)
        assert type(found.lease.task.name) is str and type(found.lease.agent.since) is int
    assert found.intent is None or type(found.intent.stage) is Stage
