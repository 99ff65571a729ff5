import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treeward.agents.hooks import patches
from treeward.errors import TreewardError

derandomized = settings(derandomize=True, database=None, deadline=None, max_examples=100)

lines = st.text(st.characters(exclude_characters="\n"), max_size=12)
# Python would split lines at these, and Codex does not.
names = st.text(st.sampled_from("ab. /*:+-\r\f\x1c\x85\u2028\xe9"), max_size=8).map(
    lambda inner: f"x{inner}x"
)
headers = st.sampled_from(["Add File", "Update File", "Delete File", "Move to"])
content = st.lists(
    st.tuples(st.sampled_from("+-"), lines | headers.map(lambda word: f"*** {word}: decoy")).map("".join),
    max_size=3,
)


@derandomized
@given(
    st.lists(st.tuples(st.sampled_from(["", " ", "\t", "\xa0"]), headers, names, content), max_size=5),
    st.sampled_from(["\n", "\r\n", " \n"]),
)
def test_every_header_is_found_and_no_content_is_taken_for_one(hunks, ending):
    body = [line for indent, word, name, rest in hunks for line in (f"{indent}*** {word}: {name}", *rest)]
    patch = ending.join(["*** Begin Patch", *body, "*** End Patch"])
    assert patches.named(patch) == [name for _, _, name, _ in hunks]


@derandomized
@given(st.lists(st.sampled_from(["a", "b c", ".", "..", ""]), max_size=6), st.sampled_from(["", "/", "./"]))
def test_a_target_is_absolute_and_has_no_dots(steps, start):
    [target] = patches.targets(f"*** Add File: {start}{'/'.join([*steps, 'file'])}", "/work/tree")
    assert os.path.isabs(target) and target.endswith("/file") and not {".", ".."} & set(target.split("/"))


def test_a_patch_that_names_nothing_is_refused():
    with pytest.raises(TreewardError):
        patches.targets("*** Begin Patch\n*** Copy File: a\n*** End Patch", "/")
