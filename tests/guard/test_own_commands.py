"""The guard's table of treeward's commands agrees with the parser."""

import argparse

import pytest

from treeward.cli import parser
from treeward.cli.commands import ALIASES, COMMANDS
from treeward.guard import own_commands


def test_every_command_is_described_to_the_guard():
    assert set(own_commands.COMMANDS) == {*COMMANDS, *ALIASES}


@pytest.mark.parametrize(("alias", "name"), ALIASES.items())
def test_an_alias_is_described_as_its_command_is(alias, name):
    assert own_commands.COMMANDS[alias] == own_commands.COMMANDS[name]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_actions_that_the_guard_knows_are_the_parsers(name):
    choosers = [
        each for each in parser.of_command(name)._actions if isinstance(each, argparse._SubParsersAction)
    ]
    actions = {action for each in choosers for action in each.choices}
    described = own_commands.COMMANDS[name]
    assert described.has_actions == bool(actions)
    assert set(described.observing_actions) <= actions
