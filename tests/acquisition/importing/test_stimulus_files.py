import numpy as np
import pytest
from scipy.io import savemat

from isoresponse.acquisition import InputError, Stimuli, load, load_stimuli, read_features


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_a_folder_of_sounds_gives_ids_in_natural_order_and_groups(tmp_path):
    touch(tmp_path, "song/s10.wav", "song/s2.WAV", "noise/n1.flac", "song/._s2.wav", "notes.txt")
    stimuli = load_stimuli(tmp_path)
    assert (stimuli.ids, stimuli.kind, stimuli.groups) == (("n1", "s2", "s10"), "sound", ("noise", "song", "song"))


def test_a_table_has_files_groups_amounts_categories_and_constants(tmp_path):
    touch(tmp_path, "stimuli/faces/a.png", "stimuli/b.png")
    rows = "Stimulus,File,Group,size,colour,eye\n007,faces\\a.png,x,1,red,1\nNA,B.PNG,y,,blue,1\n"
    (tmp_path / "stimuli.csv").write_text(rows)
    stimuli = load_stimuli(tmp_path)
    assert (stimuli.ids, stimuli.kind, stimuli.groups) == (("007", "NA"), "image", ("x", "y"))
    assert all(path.is_file() for path in stimuli.media)
    np.testing.assert_equal(dict(stimuli.parameters), {"size": [1, np.nan], "colour": ["red", "blue"], "eye": [1, 1]})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,gone.wav\n", "do not exist: gone.wav"),
        ("a,a.wav\nb,b.png\n", "only sounds"),
        ("a,a.wav\na,a.wav\n", "more than once: a"),
        ("a,a.wav\nb,\n", "line 3: file has no value"),
        ("", "lists no stimuli"),
    ],
)
def test_a_wrong_table_is_named(tmp_path, rows, message):
    touch(tmp_path, "a.wav", "b.png")
    (tmp_path / "list.csv").write_text("stimulus,file\n" + rows)
    with pytest.raises(InputError, match=message):
        load_stimuli(tmp_path / "list.csv")


@pytest.mark.parametrize(
    "text", ["stimulus,f,g\nb,3,4\nc,0,0\na,1,2\n", "f,g\n1,2\n3,4\n", "1,2\n3,4\n", "0,1\n1,2\n3,4\n"]
)
def test_features_from_a_table_follow_the_stimuli(tmp_path, text):
    (tmp_path / "f.csv").write_text(text)
    np.testing.assert_array_equal(
        read_features(tmp_path / "f.csv", Stimuli(("a", "b"))).features["user"], [[1, 2], [3, 4]]
    )


def test_a_folders_features_are_found_and_pickles_are_refused(tmp_path):
    (tmp_path / "stimuli.csv").write_text("stimulus\na\nb\n")
    np.save(tmp_path / "features.npy", np.eye(2))
    np.testing.assert_array_equal(load_stimuli(tmp_path).features["user"], np.eye(2))
    np.save(tmp_path / "other.npy", np.eye(3))
    with pytest.raises(InputError, match="3 rows of features for 2 stimuli"):
        load_stimuli(tmp_path, tmp_path / "other.npy")
    np.save(tmp_path / "other.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match="not a NumPy array of plain values"):
        load_stimuli(tmp_path, tmp_path / "other.npy")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("40 dB|50,5dB|60 dB", {"x": [40, 50.5, 60]}),
        ("1000|2000|silence", {"x": [1000, 2000, np.nan], "x (text)": ["", "", "silence"]}),
        ("1a|2a|3", {"x": ["1a", "2a", "3"]}),
        ("01.02.2024|2.2.2024|3.2.2024", {"x": ["01.02.2024", "2.2.2024", "3.2.2024"]}),
        ("1 kHz|500 Hz|2 kHz", "mixes the units hz, khz"),
        ("1|2|3O", "line 4: x is '3O', which is not a number"),
    ],
)
def test_amounts_do_not_turn_into_categories_unnoticed(tmp_path, cells, expected):
    rows = "".join(f"s{number};{cell}\n" for number, cell in enumerate(cells.split("|")))
    (tmp_path / "stimuli.csv").write_text("stimulus;x\n" + rows)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            load_stimuli(tmp_path)
    else:
        np.testing.assert_equal(dict(load_stimuli(tmp_path).parameters), expected)


@pytest.mark.parametrize(
    "text",
    [
        ",f\ns10,10\ns1,1\ns2,2\n",
        '"f"\n"s10",10\n"s1",1\n"s2",2\n',
        "s10,10\ns1,1\ns2,2\n",
        "f,Bild\n10,img/S10.png\n1,img/S1.png\n2,img/S2.png\n",
        ",id,f\n0,s10,10\n1,s1,1\n2,s2,2\n",
        ",f\n0,1\n1,2\n2,10\n",
    ],
)
def test_features_go_with_their_ids_whatever_that_column_is_called(tmp_path, text):
    (tmp_path / "f.csv").write_text(text)
    found = read_features(tmp_path / "f.csv", Stimuli(("s1", "s2", "s10")))
    np.testing.assert_array_equal(found.features["user"], [[1], [2], [10]])


def test_features_with_other_ids_are_not_matched_by_position(tmp_path):
    (tmp_path / "f.csv").write_text("label,f\nx,1\ny,2\n")
    with pytest.raises(InputError, match="no row for the stimuli a, b"):
        read_features(tmp_path / "f.csv", Stimuli(("a", "b")))
    (tmp_path / "f.csv").write_text("Nr,f\n2,20\n1,10\n")
    np.testing.assert_array_equal(read_features(tmp_path / "f.csv", Stimuli(("1", "2"))).features["user"], [[10], [20]])


def test_features_come_from_matlab_with_their_ids(tmp_path):
    savemat(tmp_path / "f.mat", {"X": [[3, 4], [1, 2]], "names": np.array(["b", "a"], object)})
    found = read_features(tmp_path / "f.mat", Stimuli(("a", "b")))
    np.testing.assert_array_equal(found.features["user"], [[1, 2], [3, 4]])


def test_no_file_in_a_stimulus_folder_is_dropped_in_silence(known, tmp_path):
    touch(tmp_path / "deep", "a.png", "b/c/d/e/f.png")
    (tmp_path / "deep" / "b" / "loop").symlink_to(tmp_path / "deep")
    assert load_stimuli(tmp_path / "deep").ids == ("a", "f")
    touch(tmp_path / "deep", "film.MP4")
    with pytest.raises(InputError, match=r"film\.MP4"):
        load_stimuli(tmp_path / "deep")
    folder = known.write_tables(tmp_path / "day")
    touch(folder / "stimuli", *(f"{n}.wav" for n in range(1, 7)))
    (folder / "stimuli.csv").write_text("stimulus\n1\n2\n3\n4\n5\n")
    recording = load(folder)
    assert recording.stimuli.kind == "sound" and recording.remarks[0].endswith("stimulus table: 6.wav.")
