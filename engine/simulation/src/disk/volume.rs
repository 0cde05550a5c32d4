//! Directories and the files that they name. A copy shares whatever neither side changes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;

use super::file::File;

/// Tells files apart, whatever their names.
pub(super) type Inode = u64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Node {
    Dir,
    File(Inode),
}

type Names = BTreeMap<Arc<str>, Node>;

/// A change of names that a crash keeps whole or not at all.
#[derive(Clone)]
struct Change {
    removed: Option<Arc<str>>,
    added: Option<(Arc<str>, Node)>,
}

impl Change {
    fn apply(&self, names: &mut Names) {
        if let Some(name) = &self.removed {
            names.remove(name);
        }
        names.extend(self.added.clone());
    }
}

#[derive(Clone, Default)]
struct Dir {
    cached: Names,
    durable: Names,
    dirty: Vec<Change>,
}

impl Dir {
    fn change(&mut self, removed: Option<&str>, added: Option<(&str, Node)>) {
        let change = Change {
            removed: removed.map(Arc::from),
            added: added.map(|(name, node)| (name.into(), node)),
        };
        change.apply(&mut self.cached);
        self.dirty.push(change);
    }
}

#[derive(Clone)]
pub(super) struct Volume {
    dirs: BTreeMap<PathBuf, Arc<Dir>>,
    files: BTreeMap<Inode, Arc<File>>,
    last_inode: Inode,
}

impl Default for Volume {
    fn default() -> Self {
        Self {
            dirs: BTreeMap::from([("/".into(), Arc::default())]),
            files: BTreeMap::new(),
            last_inode: 0,
        }
    }
}

fn split(path: &Path) -> io::Result<(&Path, &str)> {
    let name = path.file_name().and_then(|name| name.to_str());
    Ok(path.parent().zip(name).ok_or(ErrorKind::InvalidInput)?)
}

fn inodes<'a>(nodes: impl Iterator<Item = &'a Node>) -> BTreeSet<Inode> {
    let inode = |node: &Node| match node {
        Node::File(inode) => Some(*inode),
        Node::Dir => None,
    };
    nodes.filter_map(inode).collect()
}

impl Volume {
    fn dir(&self, path: &Path) -> io::Result<&Dir> {
        Ok(self.dirs.get(path).ok_or(ErrorKind::NotFound)?)
    }

    fn dir_mut(&mut self, path: &Path) -> io::Result<&mut Dir> {
        Ok(Arc::make_mut(
            self.dirs.get_mut(path).ok_or(ErrorKind::NotFound)?,
        ))
    }

    fn add(&mut self, path: &Path, node: Node) -> io::Result<()> {
        let (parent, name) = split(path)?;
        let dir = self.dir_mut(parent)?;
        if dir.cached.contains_key(name) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        dir.change(None, Some((name, node)));
        Ok(())
    }

    pub(super) fn inode(&self, path: &Path) -> io::Result<Inode> {
        let (parent, name) = split(path)?;
        match self.dir(parent)?.cached.get(name) {
            Some(Node::File(inode)) => Ok(*inode),
            Some(Node::Dir) => Err(ErrorKind::IsADirectory.into()),
            None => Err(ErrorKind::NotFound.into()),
        }
    }

    pub(super) fn bytes(&self, path: &Path) -> io::Result<Arc<Vec<u8>>> {
        Ok(self
            .files
            .get(&self.inode(path)?)
            .map(|file| file.cached.clone())
            .unwrap_or_default())
    }

    /// A file that has lost its last name starts out empty again, since no one can read it.
    pub(super) fn file_mut(&mut self, inode: Inode) -> &mut File {
        Arc::make_mut(self.files.entry(inode).or_default())
    }

    pub(super) fn used_bytes(&self) -> usize {
        let named = inodes(self.dirs.values().flat_map(|dir| dir.cached.values()));
        named
            .iter()
            .filter_map(|inode| self.files.get(inode))
            .map(|file| file.cached.len())
            .sum()
    }

    pub(super) fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        Ok(self
            .dir(path)?
            .cached
            .keys()
            .map(|name| name.to_string())
            .collect())
    }

    pub(super) fn create_dir(&mut self, path: &Path) -> io::Result<()> {
        self.add(path, Node::Dir)?;
        self.dirs.insert(path.to_owned(), Arc::default());
        Ok(())
    }

    pub(super) fn create(&mut self, path: &Path) -> io::Result<Inode> {
        self.last_inode += 1;
        self.add(path, Node::File(self.last_inode))?;
        Ok(self.last_inode)
    }

    pub(super) fn link(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        if from.starts_with("/mnt") != to.starts_with("/mnt") {
            return Err(ErrorKind::CrossesDevices.into());
        }
        self.add(to, Node::File(self.inode(from)?))
    }

    pub(super) fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let (node, (parent, old), (new_parent, new)) =
            (Node::File(self.inode(from)?), split(from)?, split(to)?);
        if parent != new_parent {
            return Err(ErrorKind::CrossesDevices.into());
        }
        self.dir_mut(parent)?.change(Some(old), Some((new, node)));
        Ok(())
    }

    pub(super) fn remove(&mut self, path: &Path) -> io::Result<()> {
        self.inode(path)?;
        let (parent, name) = split(path)?;
        self.dir_mut(parent)?.change(Some(name), None);
        Ok(())
    }

    pub(super) fn sync_dir(&mut self, path: &Path) -> io::Result<()> {
        let dir = self.dir_mut(path)?;
        dir.dirty
            .drain(..)
            .for_each(|change| change.apply(&mut dir.durable));
        let reachable = inodes(self.dirs.values().flat_map(|dir| {
            let added = dir.dirty.iter().filter_map(|change| change.added.as_ref());
            dir.durable.values().chain(added.map(|(_, node)| node))
        }));
        self.files.retain(|inode, _| reachable.contains(inode));
        Ok(())
    }

    /// Keeps what was synced, and none, some or all of the rest.
    pub(super) fn after_crash(&self, rng: &mut Rng) -> Self {
        let mut chance = || rng.choice([0.0, 0.0, 0.2, 0.5, 0.8, 1.0]).unwrap_or(0.0);
        let (name_chance, sector_chance) = (chance(), chance());
        let mut dirs = BTreeMap::new();
        let mut unvisited = vec![PathBuf::from("/")];
        while let Some(path) = unvisited.pop() {
            let Ok(dir) = self.dir(&path) else { continue };
            let mut names = dir.durable.clone();
            dir.dirty
                .iter()
                .filter(|_| rng.f32() < name_chance)
                .for_each(|change| change.apply(&mut names));
            let inner = names.iter().filter(|(_, node)| **node == Node::Dir);
            unvisited.extend(inner.map(|(name, _)| path.join(&**name)));
            dirs.insert(
                path,
                Arc::new(Dir {
                    cached: names.clone(),
                    durable: names,
                    dirty: Vec::new(),
                }),
            );
        }
        let files = self
            .files
            .iter()
            .map(|(inode, file)| (*inode, Arc::new(file.after_crash(rng, sector_chance))));
        Self {
            dirs,
            files: files.collect(),
            last_inode: self.last_inode,
        }
    }
}
