import json

from tests.support import treeward, write


def log_in(home, *hosts):
    logins = "".join(f"{host}:\n  user: me\n  oauth_token: dummy\n" for host in hosts)
    write(home, {".config/gh/hosts.yml": logins})


def pr(*arguments, status=0):
    """The result for each task, in order."""
    return json.loads(treeward("pr", "--json", *arguments, status=status).stdout)


def summary(task):
    request = task["pr"]
    return request and (request["number"], request["state"], request["checks"], request["review"])
