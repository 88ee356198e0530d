// Package dashboard is the operator's web pages.
//
// The pages are rendered on the server. They carry no script, and their content
// security policy lets none run. Each has a template in templates/ and a function that
// loads its data through package browse: in pages.go for lists, and in items.go for
// single items. A button posts to an action, which then redirects to a page.
//
// Package api mounts the dashboard, and refuses posts from other sites before they
// get here. If the worker has a token, a visitor signs in with it or with a key; see
// session.go. Each route states what it needs, and access.go holds the visitor to that.
package dashboard
