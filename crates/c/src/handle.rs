//! Rust values in memory that C owns, and slices from C pointers.

use core::mem::MaybeUninit;
use core::slice;

use crate::status::Status;

/// Memory for an `Option<T>`, which is `None` if it is all zeros, as a C `static` is.
pub type Words<const N: usize> = [MaybeUninit<usize>; N];

#[repr(C)]
struct Slot<T> {
    is_open: bool,
    value: MaybeUninit<T>,
}

fn cast_slot<T, const N: usize>(words: &mut Words<N>) -> *mut Slot<T> {
    const {
        assert!(size_of::<Slot<T>>() <= size_of::<Words<N>>(), "the handle is too small");
        assert!(align_of::<Slot<T>>() <= align_of::<Words<N>>(), "the handle is misaligned");
    }
    words.as_mut_ptr().cast()
}

/// Stores the result of `create` in `words`, which are closed if it fails.
pub fn open<T, const N: usize>(
    words: Option<&mut Words<N>>,
    create: impl FnOnce() -> Result<T, Status>,
) -> Result<Status, Status> {
    let slot = cast_slot::<T, N>(words.ok_or(Status::InvalidPointer)?);
    let result = create();
    let status = result.as_ref().map(|_| Status::Ok).map_err(|&status| status);
    let value = result.map_or(MaybeUninit::uninit(), MaybeUninit::new);
    // SAFETY: `cast_slot` checked the size and alignment, and `words` is borrowed exclusively.
    unsafe { slot.write(Slot { is_open: status.is_ok(), value }) };
    status
}

/// The value that [`open`] stored in `words`.
///
/// # Safety
///
/// `words` must be all zeros, or have been passed to `open::<T>`.
pub unsafe fn get_value<T, const N: usize>(words: Option<&mut Words<N>>) -> Result<&mut T, Status> {
    // SAFETY: `cast_slot` checked the layout, and both of the caller's cases initialize `is_open`.
    let slot = unsafe { &mut *cast_slot::<T, N>(words.ok_or(Status::InvalidPointer)?) };
    // SAFETY: `open` sets `is_open` only together with a value.
    slot.is_open.then(|| unsafe { slot.value.assume_init_mut() }).ok_or(Status::NotOpen)
}

fn check_pointer<T>(pointer: *const T) -> Result<(), Status> {
    (!pointer.is_null() && pointer.is_aligned()).then_some(()).ok_or(Status::InvalidPointer)
}

/// # Safety
///
/// `pointer` must be null, or point to `len` values that stay unchanged for `'a`.
pub unsafe fn borrow_slice<'a, T>(pointer: *const T, len: usize) -> Result<&'a [T], Status> {
    // SAFETY: The pointer is aligned and not null, and the caller guarantees the rest.
    check_pointer(pointer).map(|()| unsafe { slice::from_raw_parts(pointer, len) })
}

/// Zeroes `len` floats, which C may have left uninitialized, and borrows them.
///
/// # Safety
///
/// `pointer` must be null, or point to `len` floats that nothing else uses for `'a`.
pub unsafe fn borrow_storage<'a>(pointer: *mut f32, len: usize) -> Result<&'a mut [f32], Status> {
    check_pointer(pointer)?;
    // SAFETY: The pointer is aligned and not null, and the caller guarantees the rest.
    unsafe {
        pointer.write_bytes(0, len);
        Ok(slice::from_raw_parts_mut(pointer, len))
    }
}
