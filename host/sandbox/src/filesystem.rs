//! `wasi:filesystem`, over the handler's own [`Files`]. Nothing here touches the host's disk.

use std::ops::Bound;

use bytes::Bytes;
use wasmtime::component::{HasData, Linker, Resource, ResourceTable};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use crate::files::{Content, Entry, Files, LookupError};
use crate::guest::Guest;

const MAX_READ_BYTES: u64 = 1 << 20;

/// The bindings name the library's own type. Behind this handle, the table holds an [`Entry`].
type Handle = Resource<Descriptor>;

pub struct Filesystem<'a> {
    pub files: &'a Files,
    pub table: &'a mut ResourceTable,
}

/// What the table holds for a `DirectoryEntryStream`.
struct Listing {
    folder: Entry,
    /// The name that was given last. No name is empty.
    after: String,
}

impl HasData for Filesystem<'static> {
    type Data<'a> = Filesystem<'a>;
}

/// Replaces the library's own, which the linker must have already.
pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    types::add_to_linker::<_, Filesystem<'static>>(linker, Guest::filesystem)?;
    preopens::add_to_linker::<_, Filesystem<'static>>(linker, Guest::filesystem)?;
    linker.allow_shadowing(false);
    Ok(())
}

fn cast<From: 'static, To: 'static>(handle: &Resource<From>) -> Resource<To> {
    Resource::new_own(handle.rep())
}

impl Filesystem<'_> {
    fn entry(&self, handle: &Handle) -> FsResult<Entry> {
        Ok(*self.table.get(&cast(handle))?)
    }

    fn entry_at(&self, handle: &Handle, path: &str) -> FsResult<Entry> {
        self.files.find(self.entry(handle)?, path).map_err(|error| match error {
            LookupError::Missing => ErrorCode::NoEntry.into(),
            LookupError::NotAFolder => ErrorCode::NotDirectory.into(),
        })
    }

    fn bytes_from(&self, handle: &Handle, offset: u64) -> FsResult<Bytes> {
        match self.files.content(self.entry(handle)?) {
            Content::File(bytes) => Ok(bytes.slice(offset.min(bytes.len() as u64) as usize..)),
            Content::Folder { .. } => Err(ErrorCode::IsDirectory.into()),
        }
    }

    fn describe(&self, entry: Entry) -> DescriptorStat {
        let (type_, size) = match self.files.content(entry) {
            Content::File(bytes) => (DescriptorType::RegularFile, bytes.len() as u64),
            Content::Folder { .. } => (DescriptorType::Directory, 0),
        };
        DescriptorStat {
            type_,
            link_count: 1,
            size,
            data_access_timestamp: None,
            data_modification_timestamp: None,
            status_change_timestamp: None,
        }
    }
}

/// C libraries make an inode number of this, and take 0 for a deleted file.
fn identity(entry: Entry) -> MetadataHashValue {
    MetadataHashValue { lower: entry.0 as u64 + 1, upper: 0 }
}

impl preopens::Host for Filesystem<'_> {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Handle, String)>> {
        if self.files.is_empty() {
            return Ok(Vec::new());
        }
        Ok(vec![(cast(&self.table.push(Entry::ROOT)?), "/".to_owned())])
    }
}

impl types::Host for Filesystem<'_> {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    /// A stream from memory never fails.
    fn filesystem_error_code(
        &mut self,
        _: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        Ok(None)
    }
}

/// The methods that would change something, by their arguments after the descriptor.
macro_rules! refuse {
    ($($name:ident($($argument:ty),*) -> $result:ty;)*) => {$(
        async fn $name(&mut self, _: Handle, $(_: $argument),*) -> FsResult<$result> {
            Err(ErrorCode::ReadOnly.into())
        }
    )*};
}

impl types::HostDescriptor for Filesystem<'_> {
    refuse! {
        set_size(u64) -> ();
        set_times(NewTimestamp, NewTimestamp) -> ();
        set_times_at(PathFlags, String, NewTimestamp, NewTimestamp) -> ();
        write(Vec<u8>, u64) -> u64;
        create_directory_at(String) -> ();
        remove_directory_at(String) -> ();
        link_at(PathFlags, String, Handle, String) -> ();
        symlink_at(String, String) -> ();
        rename_at(String, Handle, String) -> ();
        unlink_file_at(String) -> ();
        sync() -> ();
        sync_data() -> ();
    }

    fn write_via_stream(&mut self, _: Handle, _: u64) -> FsResult<Resource<DynOutputStream>> {
        Err(ErrorCode::ReadOnly.into())
    }

    fn append_via_stream(&mut self, _: Handle) -> FsResult<Resource<DynOutputStream>> {
        Err(ErrorCode::ReadOnly.into())
    }

    async fn open_at(
        &mut self,
        handle: Handle,
        _: PathFlags,
        path: String,
        how: OpenFlags,
        access: DescriptorFlags,
    ) -> FsResult<Handle> {
        if how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE)
            || access.contains(DescriptorFlags::WRITE)
        {
            return Err(ErrorCode::ReadOnly.into());
        }
        let entry = self.entry_at(&handle, &path)?;
        if how.contains(OpenFlags::DIRECTORY)
            && matches!(self.files.content(entry), Content::File(_))
        {
            return Err(ErrorCode::NotDirectory.into());
        }
        Ok(cast(&self.table.push(entry)?))
    }

    fn drop(&mut self, handle: Handle) -> wasmtime::Result<()> {
        self.table.delete::<Entry>(cast(&handle))?;
        Ok(())
    }

    async fn read(&mut self, handle: Handle, most: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let rest = self.bytes_from(&handle, offset)?;
        let length = rest.len().min(most.min(MAX_READ_BYTES) as usize);
        Ok((rest[..length].to_vec(), length == rest.len()))
    }

    fn read_via_stream(
        &mut self,
        handle: Handle,
        offset: u64,
    ) -> FsResult<Resource<DynInputStream>> {
        let stream = MemoryInputPipe::new(self.bytes_from(&handle, offset)?);
        Ok(self.table.push(Box::new(stream) as DynInputStream)?)
    }

    async fn read_directory(&mut self, handle: Handle) -> FsResult<Resource<DirectoryEntryStream>> {
        let listing = Listing { folder: self.entry_at(&handle, ".")?, after: String::new() };
        Ok(cast(&self.table.push(listing)?))
    }

    async fn readlink_at(&mut self, handle: Handle, path: String) -> FsResult<String> {
        self.entry_at(&handle, &path)?;
        Err(ErrorCode::Invalid.into())
    }

    async fn advise(&mut self, _: Handle, _: u64, _: u64, _: Advice) -> FsResult<()> {
        Ok(())
    }

    async fn get_flags(&mut self, _: Handle) -> FsResult<DescriptorFlags> {
        Ok(DescriptorFlags::READ)
    }

    async fn get_type(&mut self, handle: Handle) -> FsResult<DescriptorType> {
        Ok(self.describe(self.entry(&handle)?).type_)
    }

    async fn stat(&mut self, handle: Handle) -> FsResult<DescriptorStat> {
        Ok(self.describe(self.entry(&handle)?))
    }

    async fn stat_at(
        &mut self,
        handle: Handle,
        _: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        Ok(self.describe(self.entry_at(&handle, &path)?))
    }

    async fn is_same_object(&mut self, a: Handle, b: Handle) -> wasmtime::Result<bool> {
        Ok(self.table.get::<Entry>(&cast(&a))? == self.table.get(&cast(&b))?)
    }

    async fn metadata_hash(&mut self, handle: Handle) -> FsResult<MetadataHashValue> {
        self.entry(&handle).map(identity)
    }

    async fn metadata_hash_at(
        &mut self,
        handle: Handle,
        _: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        self.entry_at(&handle, &path).map(identity)
    }
}

impl types::HostDirectoryEntryStream for Filesystem<'_> {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let listing: &mut Listing = self.table.get_mut(&cast(&stream))?;
        let Content::Folder { children, .. } = self.files.content(listing.folder) else {
            return Err(ErrorCode::NotDirectory.into());
        };
        let rest = (Bound::Excluded(&*listing.after), Bound::Unbounded);
        let Some((name, &entry)) = children.range::<str, _>(rest).next() else { return Ok(None) };
        listing.after.clone_from(name);
        Ok(Some(DirectoryEntry { type_: self.describe(entry).type_, name: name.clone() }))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.table.delete::<Listing>(cast(&stream))?;
        Ok(())
    }
}
