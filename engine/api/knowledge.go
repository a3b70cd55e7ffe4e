package api

import (
	"cmp"
	"strings"

	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

// The operations on the knowledge graph and on indexed folders.
var (
	ListTodos = reads[op.None, Listed]("todo_lists", "List the todo lists, with their progress.")
	ListLocks = reads[op.None, Listed]("lock_list",
		"List the records whose locks have not been released, including expired locks.")
	ListFolders = reads[op.None, Folders]("folder_list", "List the indexed folders.")
	GetSkipped  = reads[FolderPath, Skips]("folder_skipped", "Say what in a folder is not indexed, and why.")
	AddFolder   = changes[AddFolderRequest, Folder]("folder_add",
		"Index a folder and watch it for changes, or scan it again.")
	RemoveFolder = changes[FolderPath, Removed]("folder_remove", "Take a folder's files out of memory.")
)

// The classes of node that Mimir gives a meaning to.
const (
	ClassMemory   = "memory"
	ClassFile     = "file"
	ClassTodo     = "todo"
	ClassTodoList = "todoList"
)

// ISOTime is the layout of a time in UTC, as JavaScript writes it.
const ISOTime = "2006-01-02T15:04:05.000Z"

// Contains is the type of the link from a list to each of its todos.
const Contains = "contains"

// Link joins one record to another.
type Link = store.Link

// Lock is an agent's hold on a record.
type Lock = store.Lock

// Tally counts the todos of a list.
type Tally = store.Tally

// Properties are the named values of a node or a link.
type Properties = store.Properties

// Linked is a link with the record at its other end, whose content is left out.
type Linked struct {
	Link
	To Record `json:"to"`
}

// Listed is a list of records without their content. Cut says that there are more.
type Listed struct {
	Entries []Entry `json:"entries"`
	Cut     bool    `json:"cut,omitempty"`
}

// Entry is a record with its lock, or with the count of its todos.
type Entry struct {
	Record
	Lock  Lock  `json:"lock,omitzero"`
	Todos Tally `json:"todos,omitzero"`
}

// PropertyMap decodes properties into a new map, which the caller may change.
func PropertyMap(p store.Properties) map[string]any {
	decoded, _ := jsonval.Decode([]byte(cmp.Or(p, "{}"))) // the store holds only objects
	members, _ := decoded.(map[string]any)
	return members
}

// NodeID returns the id by which the knowledge tools know a record. Unless the record's writer chose the id, it is
// derived from the uid, and so is the same in every store.
func NodeID(r Record) string {
	if r.Kind != KindFile && r.Name != "" {
		return r.Name
	}
	if unique, isNote := strings.CutPrefix(r.UID, "obs-"); isNote {
		return r.Class + "-" + unique
	}
	return r.UID
}

// Label returns what to call a record. The result is untrusted text, to be sanitised before it is drawn.
func Label(r Record) string {
	if r.Title != "" {
		return r.Title
	}
	members := PropertyMap(r.Properties)
	name, _ := members["name"].(string)
	description, _ := members["description"].(string)
	return textual.Shorten(cmp.Or(name, r.Name, description, r.Content, NodeID(r)), 200)
}

// Embedding is the state of the embedding of memory. It is zero when no model is set.
type Embedding struct {
	Model string `json:"model,omitempty"`
	// Backlog counts the notes and the parts of files that wait to be embedded.
	Backlog int `json:"backlog"`
	// Refused counts the texts that the model would not take, since Mimir started.
	Refused int    `json:"refused,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// FolderPath names a folder.
type FolderPath struct {
	Path string `json:"path"`
}

// FolderOptions says which of a folder's files are indexed, and how.
type FolderOptions = store.FolderOptions

// AddFolderRequest names a folder to index.
type AddFolderRequest struct {
	Path string `json:"path"`
	FolderOptions
	// Reset drops the options that the operator gave before. Without it, each option stays until it is given again.
	Reset bool `json:"reset,omitempty"`
	// Deep clears Shallow.
	Deep bool `json:"deep,omitempty"`
	// Embedded clears WordsOnly.
	Embedded bool `json:"embedded,omitempty"`
}

// FolderState is what is being done with a folder.
type FolderState string

// The states of a folder.
const (
	FolderIndexing FolderState = "indexing"
	FolderWatched  FolderState = "watched"
	FolderFailed   FolderState = "failed"
	FolderIdle     FolderState = "idle" // Mimir is not running
	FolderRemoved  FolderState = "removed"
)

// Folder is an indexed folder with its current state.
type Folder struct {
	store.Folder
	State   FolderState `json:"state"`
	Indexed int         `json:"indexed"`
	Skipped int         `json:"skipped"`
	// Progress counts the files that a scan has to read, and Current is the last file that it read.
	Progress Progress `json:"progress,omitzero"`
	Current  string   `json:"current,omitempty"`
	// Problem says why indexing failed, or why changes are seen late.
	Problem *op.Error `json:"problem,omitempty"`
}

// Folders is every folder, by path.
type Folders struct {
	Folders []Folder `json:"folders"`
}

// Skips is the first entries of a folder that are not indexed.
type Skips struct {
	Skips []Skip `json:"skips"`
	More  int    `json:"more,omitempty"`
}

// Skip is a file or a folder that is not indexed. A folder's path ends with a slash.
type Skip struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Removed counts what was removed from memory with a folder.
type Removed struct {
	Path   string `json:"path"`
	Files  int    `json:"files"`
	Chunks int    `json:"chunks"`
}
