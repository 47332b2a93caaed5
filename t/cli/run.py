"""Runs apisixctl in this process. A traceback fails the test."""

from click.testing import CliRunner

from apisixctl.main import main

_UNSET = dict.fromkeys(["APISIXCTL_SERVER", "APISIXCTL_TOKEN", "ADC_SERVER", "ADC_TOKEN"])


def apisixctl(*arguments, input=None, env=None):
    words = [str(each) for each in arguments]
    env = _UNSET | {"APISIX_LISTEN_ADDRESS": None, "BLABLADOR_API_KEY": None} | (env or {})
    return CliRunner().invoke(main, words, input=input, env=env, catch_exceptions=False)
