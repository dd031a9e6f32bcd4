// Package limiter has the pacer, the key selector, the concurrency cap, and the
// registry that holds their state. Most programs get them from riotlimit.Wrap.
//
// Each is an http.RoundTripper. Stack them as selector, pacer, cap, with any
// middleware between them that passes on the request's context.
//
// The pacer asks three questions, and each has a package under internal:
//
//   - quota: when may a request leave? Its doc explains why no 429 can happen.
//   - pace: when should it? That can only be later.
//   - queue: which request goes next?
package limiter
