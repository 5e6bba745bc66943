//! The project file's JSON Schema, from which editors complete and check it.

pub const JSON_SCHEMA: &str = include_str!("schema.json");

/// The reader lists its choices when it meets an unknown key or value, and those must be the schema's.
#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use super::JSON_SCHEMA;
    use crate::project::testing::*;

    const NONSENSE: &str = "qqqqqqqq";

    struct Walk {
        schema: Value,
        example: Value,
        /// The descriptions of the lists of keys and values that have been compared.
        compared: BTreeSet<String>,
    }

    impl Walk {
        /// What the reader says when the example's table at `path` also has this setting.
        fn complaint(&self, path: &str, key: &str, value: &str) -> String {
            let mut project = self.example.clone();
            project.pointer_mut(path).unwrap()[key] = value.into();
            let error = load(&toml::to_string(&project).unwrap()).err();
            error.map(|error| format!("{}. {}", error.message, error.remedy.unwrap_or_default())).unwrap_or_default()
        }

        fn compare(&mut self, node: &Value, names: Vec<&str>, complaint: impl Fn(&Self, &str) -> String) {
            let refusal = complaint(self, NONSENSE);
            // Otherwise it does not go with the example's other settings here.
            let Some((_, choices)) = refusal.split_once(" choice").filter(|_| refusal.starts_with("unknown")) else {
                return;
            };
            let unlisted = choices.rsplit(' ').nth(1).and_then(|count| count.parse().ok()).unwrap_or(0);
            assert_eq!(choices.matches('`').count() / 2 + unlisted, names.len(), "{names:?}, but: {refusal}");
            let (opening, _) = refusal.split_once(NONSENSE).unwrap();
            for name in names {
                let said = complaint(self, name);
                assert!(!said.starts_with(&format!("{opening}{name}`")), "{said}");
            }
            self.compared.insert(node["description"].to_string());
        }

        fn resolved(&self, node: &Value) -> Value {
            node["$ref"].as_str().map_or(node, |target| self.schema.pointer(&target[1..]).unwrap()).clone()
        }

        fn visit(&mut self, node: &Value, path: &str) {
            let node = &self.resolved(node);
            if let Some(properties) = node["properties"].as_object() {
                let keys = properties.keys().map(String::as_str).collect();
                self.compare(node, keys, |walk, key| walk.complaint(path, key, ""));
                for (key, property) in properties {
                    let property = self.resolved(property);
                    if let Some(values) = property["enum"].as_array() {
                        let values = values.iter().filter_map(Value::as_str).collect();
                        self.compare(&property, values, |walk, value| walk.complaint(path, key, value));
                    }
                }
            }
            match self.example.pointer(path).unwrap().clone() {
                Value::Array(_) => self.visit(&node["items"], &format!("{path}/0")),
                Value::Object(table) => table.keys().for_each(|key| {
                    self.visit(
                        node["properties"].get(key).unwrap_or(&node["additionalProperties"]),
                        &format!("{path}/{key}"),
                    )
                }),
                _ => {}
            }
        }
    }

    fn lists_in(node: &Value) -> BTreeSet<String> {
        let own = node.get("properties").or(node.get("enum")).map(|_| node["description"].to_string());
        node.as_object().into_iter().flat_map(|object| object.values().flat_map(lists_in)).chain(own).collect()
    }

    #[test]
    fn the_schema_has_just_the_keys_and_values_that_the_reader_takes() {
        let example = include_str!("schema_example.toml");
        load(example).unwrap();
        let schema: Value = serde_json::from_str(JSON_SCHEMA).unwrap();
        let mut walk =
            Walk { schema: schema.clone(), example: toml::from_str(example).unwrap(), compared: BTreeSet::new() };
        walk.visit(&schema, "");
        assert_eq!(walk.compared, lists_in(&schema), "schema_example.toml must have one of each section");
    }
}
