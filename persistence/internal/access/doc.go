// Package access keeps who may use retaind, which is the API's keys and the dashboard's sessions.
//
// It stores digests and never secrets, so a copy of the database lets nobody in. Its
// rows belong to no bank, so it takes no bank's lock.
package access
