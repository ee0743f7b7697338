//! The committed header is the one that the source gives. `UPDATE_EXPECT=1` rewrites it.

use std::path::Path;

#[test]
fn the_header_is_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let bindings = cbindgen::Builder::new().with_config(config).with_src(folder.join("src/lib.rs")).generate().unwrap();
    let mut header = Vec::new();
    bindings.write(&mut header);
    expect_test::expect_file![folder.join("include/followby.h")].assert_eq(str::from_utf8(&header).unwrap());
}
