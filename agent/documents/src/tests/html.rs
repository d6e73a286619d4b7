use super::{read, shown, try_read};
use crate::Unreadable;

#[test]
fn a_page_is_read_without_its_menus_scripts_and_hidden_parts() {
    let page = "<title>Wiki</title><style>p{}</style><nav><ul><li><a href=/>Home</a></ul></nav><script>if(a<b)'</p>'</script>\
        <section id=leave><h1>Leave<a href=#leave>¶</a></h1><p>Ask\n <b>Ana</b> &amp; Bo.<p hidden>Old.<p>Then go.\
        <div style='display: none'><div>No</div>no</div><h2><a name=sick></a>Sick</h2>Call<br>us.<footer>Imprint</footer>";
    assert_eq!(
        shown("a.html", page),
        ["[Leave#leave] Ask Ana & Bo.\n\nThen go.", "[Leave › Sick#sick] Call\nus."]
    );
}

#[test]
fn the_title_stands_in_for_a_missing_h1() {
    assert_eq!(
        shown("a.HTM", "<title>VPN</title>A.<h2>Mac</h2>B."),
        ["[VPN] A.", "[VPN › Mac] B."]
    );
}

#[test]
fn cells_stay_in_their_columns_and_a_table_for_layout_is_no_table() {
    let page = "<table><tr><td><h1>Rates</h1><p>One.<p>Two.<table><tr><th>Land<th>City<th>Rate\
        <tr><td rowspan=2>DE<td>Bonn<td><p>10<sup>2</sup><tr><td>Ulm<td><s>8</s> 9<tr><td colspan=2>Other<td>7</table></table>";
    let expected = "[Rates] One.\n\nTwo.\n\nLand | City | Rate\nDE | Bonn | 10^2\n| Ulm | ~~8~~ 9\nOther | | 7";
    assert_eq!(shown("a.html", page), [expected]);
}

#[test]
fn a_page_is_read_in_the_encoding_that_it_declares_unless_it_is_utf_8() {
    for meta in [
        "<meta charset=iso-8859-15>",
        "<meta http-equiv=Content-Type content='text/html; charset=ISO-8859-15'>",
    ] {
        assert_eq!(read("a.html", [meta.as_bytes(), b"5 \xa4"].concat())[0].text, "5 €");
        assert_eq!(read("a.html", format!("{meta}5 €"))[0].text, "5 €");
    }
}

#[test]
fn unclosed_tags_are_forgiven_but_endless_nesting_is_refused() {
    assert_eq!(read("a.html", "<p><font>a".repeat(300))[0].text, ["a"; 300].join("\n\n"));
    assert_eq!(try_read("a.html", "<div>".repeat(100_000)), Err(Unreadable::TooDeep));
}
