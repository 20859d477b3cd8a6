package topology

import "gopkg.in/yaml.v3"

// These look at a document before it is known whose it is. Unlike the reader's own walk, they report nothing.

func unaliased(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// pairs lists a mapping as it is written, and nothing for any other node.
func pairs(node *yaml.Node) (list []entry) {
	for i := 0; node != nil && node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		key := unaliased(node.Content[i])
		list = append(list, entry{key.Value, key, unaliased(node.Content[i+1])})
	}
	return list
}

// elements lists a sequence, and nothing for any other node.
func elements(node *yaml.Node) (list []*yaml.Node) {
	for i := 0; node != nil && node.Kind == yaml.SequenceNode && i < len(node.Content); i++ {
		list = append(list, unaliased(node.Content[i]))
	}
	return list
}

// member returns the value at a path of names, or nil if there is none or it is null. It looks into what << merges.
func member(node *yaml.Node, path ...string) *yaml.Node {
	for _, name := range path {
		all := fields{list: pairs(node)}
		if merge, found := all.get("<<"); found {
			for _, merged := range append(elements(merge.value), merge.value) {
				all.list = append(all.list, pairs(merged)...)
			}
		}
		e, found := all.get(name)
		if !found || isNull(e.value) {
			return nil
		}
		node = e.value
	}
	return node
}

// memberText is "" where [member] is nil or no single value.
func memberText(node *yaml.Node, path ...string) string {
	if value := member(node, path...); value != nil {
		return value.Value
	}
	return ""
}

// findNode returns the first node at any depth that passes the test, or nil. It does not follow aliases.
func findNode(node *yaml.Node, test func(*yaml.Node) bool) *yaml.Node {
	if node == nil || test(node) {
		return node
	}
	for _, part := range node.Content {
		if found := findNode(part, test); found != nil {
			return found
		}
	}
	return nil
}
