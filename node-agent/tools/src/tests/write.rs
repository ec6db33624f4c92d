use std::fs::{self, Permissions};
use std::io::read_to_string;
use std::os::unix::fs::PermissionsExt;

use aedile_crds::Class;

use super::{World, assert_fails};

#[test]
fn a_write_makes_its_folders_and_leaves_nothing_else() {
    let world = World::new();
    let output = world.write("/notes/a/b/é.md", "x\r\ny");
    assert_eq!(
        (output.text.as_str(), output.label.class()),
        ("Wrote 4 bytes to /notes/a/b/é.md.", Class::Public)
    );
    assert_eq!(fs::read_to_string(world.path("notes/a/b/é.md")).unwrap(), "x\r\ny");
    assert_eq!(fs::read_dir(world.path("notes/a/b")).unwrap().count(), 1);
}

#[test]
fn a_file_is_replaced_in_one_step_and_keeps_its_mode() {
    let world = World::new();
    let path = world.file("docs/a", "old").path("docs/a");
    fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
    let reader = fs::File::open(&path).unwrap();
    world.write("a", "new");
    assert_eq!(read_to_string(reader).unwrap(), "old");
    assert_eq!(fs::read_to_string(&path).unwrap(), "new");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_write_to_a_link_changes_its_target() {
    let world = World::new();
    world.file("docs/v2", "old").link("docs/latest", "v2").write("latest", "new");
    assert!(world.path("docs/latest").is_symlink());
    assert_eq!(fs::read_to_string(world.path("docs/v2")).unwrap(), "new");
}

#[test]
fn a_refused_write_changes_nothing_and_tells_of_the_folder() {
    let world = World::new();
    world.file("notes/dir/kept", "kept");
    fs::set_permissions(world.path("notes/dir/kept"), Permissions::from_mode(0o444)).unwrap();
    for (path, cause) in
        [("dir", "is a folder"), ("dir/kept", "permission denied"), ("dir/kept/x", "not a folder")]
    {
        let output = world.write(&format!("/notes/{path}"), "new");
        assert_fails(&output, cause);
        assert_eq!(output.label.class(), Class::Internal);
    }
    assert_eq!(world.tree("/notes").text, "/notes/dir/\n/notes/dir/kept (4 bytes)");
}
