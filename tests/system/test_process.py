import sys

from relkit.system import process


def test_a_huge_log_keeps_its_end_but_other_output_is_whole():
    command = [sys.executable, "-c", f"print('x' * {process.LOG_LIMIT}, 'the cause')"]
    log = process.run(command, timeout=60, merge_output=True).stdout
    assert len(log) == process.LOG_LIMIT and log.endswith(b" the cause\n")
    assert len(process.run(command, timeout=60).stdout) > process.LOG_LIMIT
