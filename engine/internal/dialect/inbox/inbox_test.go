package inbox

import (
	"testing"

	"mimir/engine/api"
	"mimir/store"
)

func approvalOf(ask store.Ask, status store.ApprovalStatus) api.Approval {
	return api.Approval{Status: status, Request: store.Request{Ask: &ask}}
}

func TestKindOfAQuestion(t *testing.T) {
	tests := []struct {
		in   question
		want store.AskKind // empty if the question is refused
	}{
		{in: question{Question: "?"}, want: store.AskConfirm},
		{in: question{Question: "?", Kind: " Text "}, want: store.AskText},
		{in: question{Question: "?", Choices: []string{"a", "b"}}, want: store.AskChoice},
		{in: question{Question: " "}},
		{in: question{Question: "?", Kind: "permission"}},
		{in: question{Question: "?", Choices: []string{"a"}}},
		{in: question{Question: "?", Choices: []string{"a", "b", "a"}}},
		{in: question{Question: "?", Kind: "text", Choices: []string{"a", "b"}}},
	}
	for _, test := range tests {
		if got, err := test.in.kind(); got != test.want {
			t.Errorf("%+v: got %q (error %v), want %q", test.in, got, err, test.want)
		}
	}
}

func TestOnlyAnApprovedPermissionAllows(t *testing.T) {
	permission := store.Ask{Kind: store.AskPermission}
	withOwnPrompt := store.Ask{Kind: store.AskPermission, OwnPrompt: true}
	tests := []struct {
		name     string
		approval api.Approval
		want     any
	}{
		{name: "approved", approval: approvalOf(permission, store.ApprovalApproved), want: api.Allow},
		{name: "rejected", approval: approvalOf(withOwnPrompt, store.ApprovalRejected), want: api.Deny},
		{name: "pending", approval: approvalOf(permission, store.ApprovalPending), want: api.Undecided},
		{name: "expired", approval: approvalOf(permission, store.ApprovalExpired), want: api.Deny},
		{name: "own prompt", approval: approvalOf(withOwnPrompt, store.ApprovalExpired), want: api.AskThere},
		{name: "question", approval: approvalOf(store.Ask{Kind: store.AskConfirm}, store.ApprovalApproved), want: api.Deny},
	}
	for _, test := range tests {
		if got, err := rulingOf(test.approval); got.Outcome != test.want {
			t.Errorf("%s: got %v (error %v), want %v", test.name, got.Outcome, err, test.want)
		}
	}
}
