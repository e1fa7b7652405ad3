"""What the tests of the methods share."""

import synth


def generate(out, method, n=None, **options):
    return synth.generate(
        method=method, n=n, model="openai/m", output=out, quiet=True, probes=False, **options
    )


def said(body):
    return body["messages"][-1]["content"]


def origins(result):
    return [row["synth"]["origin"] for row in result.rows()]


def once(provider, key, reply):
    """Give this reply to the first request whose schema has `key`, or for None to the first without one."""
    replies = iter([reply])
    provider.script = lambda body: next(replies, None) if body in provider.asked(key) else None


def reasons(result):
    return [row["drop"]["reason"] for row in result.rows(dropped=True) if row["drop"]["gate"] != "count"]
