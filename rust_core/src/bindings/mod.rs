//! The Python face of the kernels: convert, check, release the GIL, call.
//!
//! `_core.pyi` gives the shape and meaning of every argument.

mod arrays;
mod checks;
mod gradients;
mod json;
mod reducers;
mod rows;
mod sampling;
mod scatter;
mod strengths;
mod strings;
mod text;
mod window;

use pyo3::prelude::*;

// `strings` takes items out of their container with no lock but the GIL.
#[pymodule(gil_used = true)]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    gradients::register(module)?;
    json::register(module)?;
    reducers::register(module)?;
    rows::register(module)?;
    sampling::register(module)?;
    scatter::register(module)?;
    strengths::register(module)?;
    strings::register(module)?;
    window::register(module)?;
    text::register(module)
}
