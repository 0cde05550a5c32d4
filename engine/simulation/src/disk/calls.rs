//! The calls that the engine makes: each is numbered, recorded, and perhaps made to fail.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use fastrand::Rng;
use lumbung_lsm::{Disk, DiskFile, Lock, LockMode, TemporaryFile};
use parking_lot::Mutex;

use super::volume::Inode;
use super::{Call, CallKind, Descriptor, Fault, Machine, Moment, Purpose, SimDisk};

/// A disk that fills up has room for less than this, so that the last write is cut anywhere.
const LAST_ROOM_BYTES: usize = 64;

impl SimDisk {
    /// Runs `work`, unless a fault keeps the call from having any effect.
    #[track_caller]
    fn call<T>(
        &self,
        kind: CallKind,
        path: &Path,
        work: impl FnOnce(&mut Machine, Option<Fault>) -> io::Result<T>,
    ) -> io::Result<T> {
        let machine = &mut *self.machine.lock();
        if machine.dead.contains(&self.process) {
            return Err(io::Error::other("the process has been killed"));
        }
        let number = machine.calls;
        let site = kind.is_sync().then_some(Location::caller());
        let call = || Call {
            number,
            kind,
            path: path.to_owned(),
            site,
        };
        machine.calls += 1;
        if let Some(moments) = &mut machine.moments {
            moments.push(Moment {
                call: call(),
                volume: machine.volume.clone(),
                rules: machine.rules,
            });
        }
        let is_suppressed = site.is_some() && site == machine.rules.suppressed;
        let mut fault = machine
            .faults
            .remove(&number)
            .filter(|_| !is_suppressed)
            .or(is_suppressed.then_some(Fault::Skipped));
        if fault.take_if(|fault| *fault == Fault::Full).is_some() {
            machine.quota_bytes =
                Some(machine.volume.used_bytes() + Rng::with_seed(number).usize(..LAST_ROOM_BYTES));
        }
        let is_on_bytes = matches!(
            kind,
            CallKind::WriteAt(_) | CallKind::Allocate | CallKind::Sync | CallKind::SyncFile
        );
        match fault {
            None | Some(Fault::Skipped) => {
                let result = work(machine, fault);
                let is_full = result
                    .as_ref()
                    .is_err_and(|error| error.kind() == ErrorKind::StorageFull);
                machine.failures.extend(is_full.then(call));
                return result;
            }
            Some(Fault::Killed) => machine.kill(self.process),
            Some(Fault::Refused | Fault::Partial) if !is_on_bytes => {}
            Some(_) => {
                _ = work(machine, fault);
                machine.descriptors.remove(&machine.calls);
            }
        }
        machine.failures.push(call());
        Err(io::Error::other("a simulated fault"))
    }

    /// A call that needs a file descriptor, if only while it runs.
    #[track_caller]
    fn opening<T>(
        &self,
        kind: CallKind,
        path: &Path,
        work: impl FnOnce(&mut Machine, Option<Fault>) -> io::Result<T>,
    ) -> io::Result<T> {
        self.call(kind, path, |machine, fault| {
            if machine
                .descriptors_max
                .is_some_and(|max| machine.descriptors_of(self.process) >= max)
            {
                return Err(io::Error::other("too many open files"));
            }
            work(machine, fault)
        })
    }

    fn open_file(
        &self,
        kind: CallKind,
        path: &Path,
        find: impl FnOnce(&mut Machine) -> io::Result<Inode>,
    ) -> io::Result<Box<dyn DiskFile>> {
        let (inode, number) = self.opening(kind, path, |machine, _| {
            let inode = find(machine)?;
            machine.volume.file_mut(inode).owes_error = false;
            Ok((
                inode,
                machine.hold(self.process, Some(inode), Purpose::Write),
            ))
        })?;
        Ok(Box::new(OpenFile {
            held: self.held(number),
            inode,
            path: path.to_owned(),
        }))
    }

    fn held(&self, number: u64) -> Held {
        let disk = self.clone();
        Held { disk, number }
    }
}

impl Machine {
    fn hold(&mut self, process: u64, inode: Option<Inode>, purpose: Purpose) -> u64 {
        let descriptor = Descriptor {
            process,
            inode,
            purpose,
        };
        self.descriptors.insert(self.calls, descriptor);
        self.calls
    }

    /// Fails if the file at `path` must keep its name for now.
    fn check_unused(&self, path: &Path) -> io::Result<()> {
        if self.rules.guards_open_files
            && let Ok(inode) = self.volume.inode(path)
            && (self.descriptors.values()).any(|open| open.inode == Some(inode))
        {
            return Err(ErrorKind::ResourceBusy.into());
        }
        Ok(())
    }

    fn sync(&mut self, inode: Inode, fault: Option<Fault>) {
        let file = self.volume.file_mut(inode);
        match fault {
            None | Some(Fault::Completed) => file.sync(),
            Some(Fault::Refused) => file.forget_dirt(),
            Some(Fault::Partial) => *file = file.after_crash(&mut Rng::with_seed(self.calls), 0.5),
            Some(Fault::Skipped | Fault::Full | Fault::Killed) => {}
        }
    }

    fn write(
        &mut self,
        inode: Inode,
        offset: usize,
        bytes: &[u8],
        fault: Option<Fault>,
    ) -> io::Result<()> {
        let wanted_bytes = match fault {
            Some(Fault::Refused) => 0,
            Some(Fault::Partial) => {
                let end = offset + Rng::with_seed(self.calls).usize(..bytes.len().max(1));
                self.volume
                    .file_mut(inode)
                    .short_write_end(end)
                    .saturating_sub(offset)
            }
            _ => bytes.len(),
        };
        let free_bytes = self.quota_bytes.map_or(usize::MAX, |quota| {
            quota.saturating_sub(self.volume.used_bytes())
        });
        let file = self.volume.file_mut(inode);
        let room_bytes = file
            .cached
            .len()
            .saturating_add(free_bytes)
            .saturating_sub(offset);
        file.write(offset, bytes.split_at(wanted_bytes.min(room_bytes)).0);
        if wanted_bytes > room_bytes {
            Err(ErrorKind::StorageFull.into())
        } else {
            Ok(())
        }
    }
}

impl Disk for SimDisk {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(Path::new("/").join(path))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.call(CallKind::CreateDir, path, |machine, _| {
            machine.volume.create_dir(path)
        })
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        self.opening(CallKind::List, path, |machine, _| machine.volume.list(path))
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        self.opening(CallKind::SyncDir, path, |machine, fault| match fault {
            Some(Fault::Skipped) => Ok(()),
            _ => machine.volume.sync_dir(path),
        })
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.open_file(CallKind::Create, path, |machine| {
            machine.volume.create(path)
        })
    }

    fn create_temporary(&self, dir: &Path) -> io::Result<Box<dyn TemporaryFile>> {
        let number = self.opening(CallKind::Temporary, dir, |machine, _| {
            Ok(machine.hold(self.process, None, Purpose::Write))
        })?;
        Ok(Box::new(Nameless {
            held: self.held(number),
            dir: dir.to_owned(),
            bytes: Mutex::default(),
        }))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.open_file(CallKind::Open, path, |machine| machine.volume.inode(path))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.opening(CallKind::Read, path, |machine, _| {
            Ok(machine.volume.bytes(path)?.to_vec())
        })
    }

    fn map(&self, path: &Path) -> io::Result<Bytes> {
        let (bytes, number) = self.opening(CallKind::Map, path, |machine, _| {
            let (inode, bytes) = (machine.volume.inode(path)?, machine.volume.bytes(path)?);
            Ok((bytes, machine.hold(self.process, Some(inode), Purpose::Map)))
        })?;
        let _held = self.held(number);
        Ok(Bytes::from_owner(Map { bytes, _held }))
    }

    fn sync_file(&self, path: &Path) -> io::Result<()> {
        self.opening(CallKind::SyncFile, path, |machine, fault| {
            let inode = machine.volume.inode(path)?;
            machine.sync(inode, fault);
            machine.volume.file_mut(inode).owes_error |=
                matches!(fault, Some(Fault::Refused | Fault::Partial));
            Ok(())
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call(CallKind::Rename, to, |machine, _| {
            machine.check_unused(from)?;
            machine.check_unused(to)?;
            machine.volume.rename(from, to)
        })
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call(CallKind::HardLink, to, |machine, _| {
            machine.volume.link(from, to)
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.call(CallKind::Remove, path, |machine, _| {
            machine.check_unused(path)?;
            machine.volume.remove(path)
        })
    }

    fn try_lock(&self, path: &Path, mode: LockMode) -> io::Result<Option<Lock>> {
        let number = self.opening(CallKind::TryLock, path, |machine, _| {
            let inode = Some(machine.volume.inode(path)?);
            let is_barred = machine.descriptors.values().any(|open| {
                open.inode == inode
                    && matches!(open.purpose, Purpose::Lock(held) if [mode, held].contains(&LockMode::Exclusive))
            });
            Ok((!is_barred).then(|| machine.hold(self.process, inode, Purpose::Lock(mode))))
        })?;
        Ok(number.map(|number| Box::new(self.held(number)) as Lock))
    }
}

/// A file descriptor.
struct Held {
    disk: SimDisk,
    number: u64,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.disk.machine.lock().descriptors.remove(&self.number);
    }
}

struct OpenFile {
    held: Held,
    inode: Inode,
    path: PathBuf,
}

impl DiskFile for OpenFile {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.held
            .disk
            .call(CallKind::WriteAt(offset), &self.path, |machine, fault| {
                machine.write(self.inode, offset as usize, bytes, fault)
            })
    }

    fn allocate(&self, bytes: Range<u64>) -> io::Result<()> {
        (self.held.disk).call(CallKind::Allocate, &self.path, |machine, fault| {
            let length = machine.volume.file_mut(self.inode).cached.len();
            let zeros = vec![0; (bytes.end as usize).saturating_sub(length)];
            machine.write(self.inode, length, &zeros, fault)
        })
    }

    fn truncate(&self, bytes: u64) -> io::Result<()> {
        (self.held.disk).call(CallKind::Truncate, &self.path, |machine, _| {
            machine.volume.file_mut(self.inode).truncate(bytes as usize);
            Ok(())
        })
    }

    fn is_at(&self, path: &Path) -> io::Result<bool> {
        let inode = self.held.disk.machine.lock().volume.inode(path);
        Ok(inode.is_ok_and(|inode| inode == self.inode))
    }

    fn sync(&self) -> io::Result<()> {
        self.held
            .disk
            .call(CallKind::Sync, &self.path, |machine, fault| {
                machine.sync(self.inode, fault);
                if std::mem::take(&mut machine.volume.file_mut(self.inode).owes_error) {
                    return Err(io::Error::other("an earlier write-back failed"));
                }
                Ok(())
            })
    }
}

/// A temporary file. It must fit the quota, but no crash can leave any of it.
struct Nameless {
    held: Held,
    dir: PathBuf,
    bytes: Mutex<Vec<u8>>,
}

impl TemporaryFile for Nameless {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        (self.held.disk).call(CallKind::Temporary, &self.dir, |machine, _| {
            let (mut own, end) = (self.bytes.lock(), offset as usize + bytes.len());
            if (machine.quota_bytes).is_some_and(|quota| machine.volume.used_bytes() + end > quota)
            {
                return Err(ErrorKind::StorageFull.into());
            }
            let length = own.len().max(end);
            own.resize(length, 0);
            own.splice(offset as usize..end, bytes.iter().copied());
            Ok(())
        })
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        (self.held.disk).call(CallKind::Temporary, &self.dir, |_, _| {
            let own = self.bytes.lock();
            let found = own.get(offset as usize..offset as usize + bytes.len());
            bytes.copy_from_slice(found.ok_or(ErrorKind::UnexpectedEof)?);
            Ok(())
        })
    }
}

struct Map {
    bytes: Arc<Vec<u8>>,
    _held: Held,
}

impl AsRef<[u8]> for Map {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
