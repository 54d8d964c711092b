"""`pytest --kopt`.

This module is outside the package, because pytest loads it for every suite, and most suites do not
use kopt.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import ExitStack
from typing import Any

import pytest

_HINT = 'if tests fail because they need device="cuda" or torch.cuda, add --kopt-fake-cuda'


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("kopt", "checking Triton and CuTe DSL kernels").addoption
    add("--kopt", action="store_true", help="Check every launch. With no GPU, run it on the CPU")
    add("--kopt-arch", metavar="SM", help="With no GPU, the target (default: sm_90)")
    add("--kopt-fake-cuda", action="store_true", help='With no GPU, let "cuda" mean the CPU')
    for name, metavar, text in [
        ("allow", "[KERNEL:]ID", "Let launches go on despite this finding"),
        ("deny", "ID", "Fail on this warning. sync-unproven fails what kopt could not check"),
        ("frontend", "NAME", "Check only triton or cute"),
        ("option", "NAME=VALUE", "An option of the kopt command, such as max-steps=100"),
    ]:
        add(f"--kopt-{name}", action="append", default=[], metavar=metavar, help=text)
    parser.addini("kopt_allow", "Findings to allow under --kopt, each [KERNEL:]ID", type="args")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # A conftest.py may ask about the GPU as it is imported, or choose among the real ones.
    if early_config.known_args_namespace.kopt:
        from kopt._frontends.target import find_gpu

        if not find_gpu():
            _enable(early_config, early_config.known_args_namespace)


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "kopt_allow(*ids): let this test's launches go on despite these findings"
    )
    if config.option.kopt and not config.pluginmanager.has_plugin(__name__ + ".run"):
        _enable(config, config.option)
    for name, value in vars(config.option).items():
        if name.startswith("kopt_") and value and not config.option.kopt:
            raise pytest.UsageError(f"--{name.replace('_', '-')} needs --kopt")


def _enable(config: pytest.Config, given: Any) -> None:
    import kopt

    options: dict[str, list[str]] = {}
    for name, _, value in (text.partition("=") for text in given.kopt_option):
        options.setdefault(name, []).append(value)
    try:
        session = kopt.enable(
            given.kopt_arch,
            fake_cuda=given.kopt_fake_cuda,
            allow=[*config.getini("kopt_allow"), *given.kopt_allow, *options.pop("allow", [])],
            deny=[*given.kopt_deny, *options.pop("deny", [])],
            frontends=given.kopt_frontend,
            **{f"{name}".replace("-", "_"): values for name, values in options.items()},
        )
    except (kopt.FrontendError, TypeError) as error:
        raise pytest.UsageError(f"--kopt: {error}") from None
    session._is_owned_by_pytest = True
    config.add_cleanup(session.disable)
    config.pluginmanager.register(_Run(session, config), __name__ + ".run")


class _Run:
    def __init__(self, session: Any, config: pytest.Config) -> None:
        self._session, self._judge, self._config = session, session._judge, config
        self._outside_tests: list[str] = []

    def _take_errors(self) -> list[str]:
        reports, self._judge.raised = self._judge.raised, []
        return list(dict.fromkeys(str(error) for report in reports for error in report.errors))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, Any, None]:
        self._outside_tests += self._take_errors()
        with ExitStack() as self._allowances:
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        import kopt

        for mark in item.iter_markers("kopt_allow"):
            if mark.kwargs:
                pytest.fail("kopt_allow takes only ids, each ID or KERNEL:ID", pytrace=False)
            try:
                self._allowances.enter_context(kopt.allow(*mark.args))
            except kopt.FrontendError as error:
                raise pytest.fail.Exception(f"kopt_allow: {error}", pytrace=False) from None

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        import kopt

        report = (yield).get_result()
        errors = self._take_errors()
        # A fallback, an autotuner or `pytest.raises` may have caught the error.
        if errors and not (call.excinfo and call.excinfo.errisinstance(kopt.RunError)):
            text = "\n".join(errors)
            if report.failed:
                report.sections.append(("kopt", text))
            else:
                report.outcome, report.longrepr = "failed", text

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Under pytest-xdist, each worker has a session of its own."""
        from kopt._frontends.tally import UNCHECKED

        if output := getattr(node, "workeroutput", {}).pop("kopt", None):
            self._judge.tally.merge(output["tally"])
            self._outside_tests += output["outside_tests"]
        elif not hasattr(node, "workeroutput"):
            self._judge.tally.remark(UNCHECKED, "a worker has crashed, and its launches are lost")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._outside_tests += self._take_errors()
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            tally = self._judge.tally.export()
            output["kopt"] = {"tally": tally, "outside_tests": self._outside_tests}
        elif self._outside_tests and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> None:
        if self._config.option.collectonly:
            return
        terminalreporter.section("kopt")
        terminalreporter.line(self._session.summary(self._config.option.verbose > 0))
        for error in dict.fromkeys(self._outside_tests):
            terminalreporter.line(f"outside any test: {error}", red=True)
        tally = self._judge.tally
        is_unexplained = exitstatus or not tally.kernels
        if self._session._target and not self._config.option.kopt_fake_cuda and is_unexplained:
            terminalreporter.line(_HINT)
