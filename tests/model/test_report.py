import pytest

from relkit.model.report import Report, ReportError, Result, Status


def report(*statuses):
    return Report(tuple(Result("pin", Status(status), "subject", "detail") for status in statuses))


@pytest.mark.parametrize(
    ("statuses", "code"),
    [
        ([], 3),
        (["pass"], 0),
        (["pass", "warn", "ignored"], 0),
        (["pass", "unchecked"], 3),
        (["unchecked", "fail", "pass"], 1),
    ],
)
def test_only_a_report_that_checked_everything_is_ok(statuses, code):
    assert (report(*statuses).exit_code, report(*statuses).ok) == (code, code == 0)


def test_a_command_stops_on_a_check_that_did_not_run():
    with pytest.raises(ReportError, match="not published\n  unchecked pin subject: detail") as refusal:
        report("pass", "unchecked").require_ok("not published")
    assert refusal.value.exit_code == 3
