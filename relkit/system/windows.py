"""What Windows has in place of process groups and file modes, which the standard library does not reach."""

import ctypes
import os
import sys
import weakref
from ctypes import wintypes
from typing import Any

assert sys.platform == "win32"

import msvcrt  # noqa: E402

CREATE_SUSPENDED = 0x4
"""The creation flag of a process that waits for `JobObject.adopt`."""

_PROCESS_ALL_ACCESS = 0x1FFFFF
_CURRENT_PROCESS_TOKEN = -4
_TOKEN_USER = 1
_GENERIC_WRITE = 0x40000000
_CREATE_NEW = 1
_FILE_ATTRIBUTE_NORMAL = 0x80
_SDDL_REVISION = 1

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_security = ctypes.WinDLL("advapi32", use_last_error=True)
_native = ctypes.WinDLL("ntdll")
for _function in (_kernel.CreateJobObjectW, _kernel.OpenProcess, _kernel.CreateFileW):
    _function.restype = wintypes.HANDLE


class JobObject:
    """A process with all that it starts, also those whose parent has ended."""

    def __init__(self) -> None:
        self._handle = wintypes.HANDLE(_check(_kernel.CreateJobObjectW(None, None)))
        # Closing it ends no process: a build may leave a daemon, such as a compiler's cache.
        weakref.finalize(self, _kernel.CloseHandle, self._handle)

    def adopt(self, pid: int) -> None:
        """Take in a suspended process, which cannot have started another yet, and let it run."""
        process = wintypes.HANDLE(_check(_kernel.OpenProcess(_PROCESS_ALL_ACCESS, False, pid)))
        try:
            _check(_kernel.AssignProcessToJobObject(self._handle, process))
            if status := _native.NtResumeProcess(process):
                raise ctypes.WinError(_native.RtlNtStatusToDosError(status))
        finally:
            _kernel.CloseHandle(process)

    def end(self) -> None:
        """End every process of the job."""
        _kernel.TerminateJobObject(self._handle, 1)


class _SecurityAttributes(ctypes.Structure):
    _fields_ = (("size", wintypes.DWORD), ("descriptor", wintypes.LPVOID), ("is_inherited", wintypes.BOOL))


def create_private_file(path: str) -> int:
    """Create a file that only this user can open, whatever its folder allows, and return its descriptor.

    The file has its access list from the start, so nobody else can open it before it is written.
    """
    # The user by name, not "the owner": in an elevated terminal that would be all administrators.
    user = _user_sid()
    descriptor = wintypes.LPVOID()
    _check(
        _security.ConvertStringSecurityDescriptorToSecurityDescriptorW(
            f"O:{user}D:P(A;;FA;;;{user})", _SDDL_REVISION, ctypes.byref(descriptor), None
        )
    )
    attributes = _SecurityAttributes(ctypes.sizeof(_SecurityAttributes), descriptor, False)
    try:
        handle = _kernel.CreateFileW(
            path, _GENERIC_WRITE, 0, ctypes.byref(attributes), _CREATE_NEW, _FILE_ATTRIBUTE_NORMAL, None
        )
        if handle == wintypes.HANDLE(-1).value:
            error = ctypes.WinError(ctypes.get_last_error())
            error.filename = path
            raise error
    finally:
        _kernel.LocalFree(descriptor)
    return msvcrt.open_osfhandle(handle, os.O_WRONLY | os.O_NOINHERIT)


def _user_sid() -> str:
    # A TOKEN_USER starts with a pointer to the SID, which follows it and has at most 68 bytes.
    token_user = (wintypes.LPVOID * 32)()
    token, size = wintypes.HANDLE(_CURRENT_PROCESS_TOKEN), wintypes.DWORD(ctypes.sizeof(token_user))
    _check(_security.GetTokenInformation(token, _TOKEN_USER, token_user, size, ctypes.byref(size)))
    text = wintypes.LPWSTR()
    _check(_security.ConvertSidToStringSidW(wintypes.LPVOID(token_user[0]), ctypes.byref(text)))
    sid = str(text.value)
    _kernel.LocalFree(text)
    return sid


def _check(result: Any) -> Any:
    """Return what a call returned, or raise its error if that is zero."""
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result
