//! [`ObjectClient`] on the `object_store` crate, whose futures run on a private runtime.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::{env, io, process, thread};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
use tokio::runtime::{self, Runtime};
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

use super::client::{ListScope, ObjectClient, ObjectInfo, Request};
use super::redaction::redact_error;
use crate::buffer_pool::BufferPool;
use crate::storage::version::FileVersion;

const VARIABLE_PREFIXES: [&str; 3] = ["AWS_", "AZURE_", "GOOGLE_"];
/// For range reads, and again for all other requests, so that neither waits for the other.
const MAX_CONCURRENT_REQUESTS: usize = 32;
/// One thread decrypts about a gigabyte a second.
const MAX_RUNTIME_THREADS: usize = 8;
/// `object_store` does not retry a listing whose response is cut off.
const LIST_ATTEMPT_COUNT: usize = 3;

trait Store: ObjectStore + MultipartStore {}

impl<T: ObjectStore + MultipartStore> Store for T {}

type Variables = Arc<[(String, String)]>;

/// The runtime of one process: a forked child has none of its parent's threads or connections.
struct Connections {
    process_id: u32,
    runtime: &'static Runtime,
    clients_by_bucket: HashMap<String, Arc<StoreClient>>,
}

static CONNECTIONS: Mutex<Option<Connections>> = Mutex::new(None);

/// Returns the client of `bucket_url`. It is reused until the environment variables change.
pub(super) fn connect(bucket_url: &str) -> io::Result<Arc<dyn ObjectClient>> {
    let variables: Variables = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _)| VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
        .collect();
    let mut connections = CONNECTIONS.lock().unwrap_or_else(PoisonError::into_inner);
    std::mem::forget(connections.take_if(|parent| parent.process_id != process::id()));
    let Connections { runtime, clients_by_bucket, .. } = match &mut *connections {
        Some(connections) => connections,
        None => connections.insert(Connections::new()?),
    };
    if let Some(client) = clients_by_bucket.get(bucket_url)
        && client.variables == variables
    {
        return Ok(client.clone());
    }
    let client = Arc::new(StoreClient {
        store: build_store(bucket_url).map_err(|error| redact_error(&error, &variables))?,
        runtime,
        variables,
        read_permits: Arc::new(Semaphore::new(MAX_CONCURRENT_REQUESTS)),
        other_permits: Arc::new(Semaphore::new(MAX_CONCURRENT_REQUESTS)),
    });
    clients_by_bucket.insert(bucket_url.into(), client.clone());
    Ok(client)
}

impl Connections {
    fn new() -> io::Result<Self> {
        // It fails only if the application has installed a provider, which then serves.
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but AWS-LC is slow to build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let thread_count = thread::available_parallelism().map_or(1, usize::from);
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(thread_count.min(MAX_RUNTIME_THREADS))
            .enable_all()
            .build()?;
        let runtime = Box::leak(Box::new(runtime));
        Ok(Self { process_id: process::id(), runtime, clients_by_bucket: HashMap::new() })
    }
}

fn build_store(bucket_url: &str) -> object_store::Result<Arc<dyn Store>> {
    Ok(match bucket_url.split(':').next() {
        Some("s3") => Arc::new(AmazonS3Builder::from_env().with_url(bucket_url).build()?),
        Some("gs") => Arc::new(GoogleCloudStorageBuilder::from_env().with_url(bucket_url).build()?),
        _ => Arc::new(MicrosoftAzureBuilder::from_env().with_url(bucket_url).build()?),
    })
}

struct StoreClient {
    store: Arc<dyn Store>,
    runtime: &'static Runtime,
    variables: Variables,
    read_permits: Arc<Semaphore>,
    other_permits: Arc<Semaphore>,
}

struct AbortOnDrop(AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl StoreClient {
    /// Starts `send` once one of `permits` is free.
    fn spawn<T, F>(
        &self,
        permits: &Arc<Semaphore>,
        key: &str,
        send: impl FnOnce(Arc<dyn Store>, Key) -> F + Send + 'static,
    ) -> Request<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send,
    {
        let (store, permits, key) = (self.store.clone(), permits.clone(), Key::parse(key));
        // A channel, since `block_on` panics if the caller is itself in an asynchronous task.
        let (sender, receiver) = mpsc::channel();
        let task = self.runtime.spawn(async move {
            let _permit = permits.acquire().await;
            let _ = sender.send(async move { send(store, key?).await }.await);
        });
        let (task, variables) = (AbortOnDrop(task.abort_handle()), self.variables.clone());
        Box::new(move || {
            let response = receiver.recv();
            drop(task);
            let response = response.map_err(|_| io::Error::other("the request was not sent"))?;
            response.map_err(|error| redact_error(&error, &variables))
        })
    }
}

impl ObjectClient for StoreClient {
    fn list(&self, prefix: &str, scope: ListScope) -> Request<Vec<ObjectInfo>> {
        self.spawn(&self.other_permits, prefix, move |store, prefix| async move {
            for _ in 1..LIST_ATTEMPT_COUNT {
                match list_objects(&*store, &prefix, scope).await {
                    Err(error) if error.to_string().contains("response body") => {}
                    result => return result,
                }
            }
            list_objects(&*store, &prefix, scope).await
        })
    }

    fn get_version(&self, key: &str) -> Request<FileVersion> {
        self.spawn(&self.other_permits, key, |store, key| async move {
            Ok(to_version(&store.head(&key).await?))
        })
    }

    fn read_range(
        &self,
        key: &str,
        version: FileVersion,
        range: Range<u64>,
        pool: BufferPool,
    ) -> Request<Bytes> {
        let request = self.spawn(&self.read_permits, key, move |store, key| async move {
            let length = (range.end - range.start) as usize;
            let options = GetOptions { range: Some(range.into()), ..GetOptions::default() };
            let response = store.get_opts(&key, options).await?;
            if to_version(&response.meta) != version {
                return Ok(None);
            }
            let (mut parts, mut bytes) = (response.into_stream(), pool.allocate(length));
            while let Some(part) = parts.try_next().await? {
                bytes.extend_from_slice(&part);
            }
            Ok(Some(Bytes::from_owner(pool.share(bytes))))
        });
        Box::new(|| {
            request()?.ok_or_else(|| io::Error::other("it changed while it was being read"))
        })
    }

    fn put(&self, key: &str, bytes: Bytes) -> Request<()> {
        self.spawn(&self.other_permits, key, |store, key| async move {
            store.put(&key, bytes.into()).await.map(drop)
        })
    }

    fn delete(&self, key: &str) -> Request<()> {
        self.spawn(&self.other_permits, key, |store, key| async move {
            match store.delete(&key).await {
                // An attempt whose response was lost may have deleted it.
                Err(object_store::Error::NotFound { .. }) => Ok(()),
                result => result,
            }
        })
    }

    fn create_upload(&self, key: &str) -> Request<String> {
        self.spawn(&self.other_permits, key, |store, key| async move {
            store.create_multipart(&key).await
        })
    }

    fn upload_part(
        &self,
        key: &str,
        upload_id: &str,
        index: usize,
        bytes: Bytes,
    ) -> Request<String> {
        let upload_id = upload_id.to_owned();
        self.spawn(&self.other_permits, key, move |store, key| async move {
            Ok(store.put_part(&key, &upload_id, index, bytes.into()).await?.content_id)
        })
    }

    fn complete_upload(&self, key: &str, upload_id: &str, part_ids: Vec<String>) -> Request<()> {
        let upload_id = upload_id.to_owned();
        let parts = part_ids.into_iter().map(|content_id| PartId { content_id }).collect();
        self.spawn(&self.other_permits, key, |store, key| async move {
            store.complete_multipart(&key, &upload_id, parts).await.map(drop)
        })
    }

    fn abort_upload(&self, key: &str, upload_id: &str) -> Request<()> {
        let upload_id = upload_id.to_owned();
        self.spawn(&self.other_permits, key, |store, key| async move {
            store.abort_multipart(&key, &upload_id).await
        })
    }
}

async fn list_objects(
    store: &dyn Store,
    prefix: &Key,
    scope: ListScope,
) -> object_store::Result<Vec<ObjectInfo>> {
    let to_info =
        |meta: ObjectMeta| ObjectInfo { version: to_version(&meta), key: meta.location.into() };
    match scope {
        ListScope::Descendants { max_count } => {
            store.list(Some(prefix)).take(max_count).map_ok(to_info).try_collect().await
        }
        ListScope::Children => {
            let objects = store.list_with_delimiter(Some(prefix)).await?.objects;
            Ok(objects.into_iter().map(to_info).collect())
        }
    }
}

fn to_version(meta: &ObjectMeta) -> FileVersion {
    match &meta.e_tag {
        // Azure quotes the tag in a header, but not in a listing.
        Some(tag) => FileVersion::from_tag(meta.size, tag.trim_matches('"')),
        None => FileVersion::from_tag(meta.size, &meta.last_modified.timestamp().to_string()),
    }
}
