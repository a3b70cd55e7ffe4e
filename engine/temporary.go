package engine

import (
	"mimir/engine/api"
	"mimir/engine/op"
)

func admissionRules(config Config) []op.AdmissionRule {
	if config.Temporary {
		return []op.AdmissionRule{refuseToRemember}
	}
	return nil
}

// refuseToRemember keeps a throw-away store from acknowledging a change to memory, which would be lost with it.
// Folders may be indexed, since the index is only a copy of the disk.
func refuseToRemember(operation op.Info) error {
	ofMemory := operation.Toolset == api.ToolsetMemory || operation.Toolset == api.ToolsetKnowledge
	ofIndex := operation.Name == "index_folder" || operation.Name == "remove_folder"
	if !operation.Changes || !ofMemory || ofIndex {
		return nil
	}
	return op.Errorf(api.CodeStoreRequired,
		"nothing was saved, since this Mimir's store is thrown away when it exits; "+
			"start it without --direct and --ephemeral, or with --direct --data-dir DIR")
}
