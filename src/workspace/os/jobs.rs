//! Job objects, which are Windows's process groups. The system ends a job's processes when the
//! last handle to it closes, and so however we die.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::windows::io::{AsRawHandle, BorrowedHandle, HandleOrNull, OwnedHandle, RawHandle};
use std::ptr::{null, null_mut};

use tokio::process::{Child, Command};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation,
    QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, CREATE_SUSPENDED};

use super::Signal;
use super::windows::checked;

// The documented way to resume needs the child's thread, which the standard library withholds.
#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    fn NtResumeProcess(process: RawHandle) -> i32;
}

pub struct Watchdog(HashMap<u32, JobObject>);

struct JobObject {
    handle: OwnedHandle,
    /// While this is open, no other process gets the id by which the job is known.
    leader: OwnedHandle,
}

impl Watchdog {
    pub fn start(_groups: &HashSet<u32>) -> io::Result<Self> {
        Ok(Self(HashMap::new()))
    }

    pub fn is_alive(&mut self) -> bool {
        true
    }

    pub fn spawn(&mut self, command: &mut Command) -> io::Result<Child> {
        // Suspended, so that it starts nothing before it is in its job.
        let flags = CREATE_NO_WINDOW | CREATE_SUSPENDED;
        let mut child = command.creation_flags(flags).spawn()?;
        if let Err(error) = self.adopt(&child) {
            let _ = child.start_kill();
            return Err(error);
        }
        Ok(child)
    }

    fn adopt(&mut self, child: &Child) -> io::Result<()> {
        let (id, process) = (child.id().zip(child.raw_handle())).ok_or(io::ErrorKind::NotFound)?;
        // SAFETY: `child` keeps its handle open for as long as it is borrowed.
        let job = JobObject::around(unsafe { BorrowedHandle::borrow_raw(process) })?;
        // SAFETY: the handle is open.
        if unsafe { NtResumeProcess(job.leader.as_raw_handle()) } < 0 {
            return Err(io::Error::other("the process could not be resumed"));
        }
        self.0.insert(id, job);
        Ok(())
    }

    /// Windows has no gentler way to stop a program that has no window.
    pub fn signal_group(&self, id: u32, _signal: Signal) {
        if let Some(job) = self.0.get(&id) {
            // SAFETY: the handle is open.
            unsafe { TerminateJobObject(job.handle.as_raw_handle(), 1) };
        }
    }

    pub fn group_exists(&self, id: u32) -> bool {
        self.0.get(&id).is_some_and(JobObject::has_processes)
    }

    pub fn forget(&mut self, id: u32) {
        self.0.remove(&id);
    }
}

impl JobObject {
    fn around(leader: BorrowedHandle) -> io::Result<Self> {
        // SAFETY: both arguments are optional, and the result is null or a handle of our own.
        let handle = unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(null(), null())) };
        let handle = OwnedHandle::try_from(handle).map_err(|_| io::Error::last_os_error())?;
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        // SAFETY: the handle is open, and the pointer and size are those of the class's structure.
        checked(unsafe {
            SetInformationJobObject(
                handle.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )
        })?;
        // SAFETY: both handles are open.
        checked(unsafe {
            AssignProcessToJobObject(handle.as_raw_handle(), leader.as_raw_handle())
        })?;
        let leader = leader.try_clone_to_owned()?;
        Ok(Self { handle, leader })
    }

    fn has_processes(&self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: the handle is open, and the pointer and size are those of the class's structure.
        let asked = checked(unsafe {
            QueryInformationJobObject(
                self.handle.as_raw_handle(),
                JobObjectBasicAccountingInformation,
                (&raw mut counts).cast(),
                size_of_val(&counts) as u32,
                null_mut(),
            )
        });
        asked.is_ok() && counts.ActiveProcesses > 0
    }
}
