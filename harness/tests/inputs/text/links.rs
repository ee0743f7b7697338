use crate::read;

const CAUSED: &str = "create schema A(id long); create schema B(id long);
    @name('t') select a.id as a, b.id as b from pattern [every a=A => b=B];";

#[test]
fn ids_and_causes_are_read_also_of_unused_types() {
    let json = r#"{"@type":"A","@time":1,"@id":"first","id":1}
        {"@type":"A","@time":2,"@id":7,"id":2}
        {"@type":"Other","@time":3,"@id":"x","@causes":"first"}
        {"@type":"B","@time":4,"@id":null,"@causes":["x"],"id":3}
        {"@type":"B","@time":5,"@causes":["x","7"],"id":4}"#;
    let csv =
        "@type,time,@id,@causes,id\nA,1,first,,1\nA,2,7,,2\nOther,3,x,first,\nB,4,,\"[\"\"x\"\"]\",3\nB,5,,x;7,4\n";
    for text in [json, csv] {
        read(CAUSED, text).gives(&["[4,1,3]", "[5,2,4]"]);
    }
}

#[test]
fn an_id_is_text_or_a_whole_number() {
    read(CAUSED, r#"{"@type":"A","@time":1,"@id":1.5}"#).fails(0, "line 1: `@id`: `1.5` is not text or a whole number");
    read(CAUSED, r#"{"@type":"A","@time":1,"@causes":[[1]]}"#).fails(0, "line 1: `@causes`: `[1]` is not text");
    read(CAUSED, "@type,time,@causes\nA,1,[1\n").fails(0, "line 2: `@causes`: `[1` is not text");
}
