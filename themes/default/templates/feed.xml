<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ id }}</id>
  <title>{{ site.title }}</title>
  <updated>{{ updated }}</updated>
  <author><name>{{ site.title }}</name></author>
  <link rel="self" href="{{ base }}feed.xml"/>
  <link href="{{ base }}index.html"/>
  <generator>Runshelf</generator>
  {% for session, project, time in entries %}
  {% set counts = session.entry.counts %}
  <entry>
    <id>{{ entry_id(session) }}</id>
    <title>{{ session.title }}</title>
    <updated>{{ time }}</updated>
    <link href="{{ base }}{{ session.href }}"/>
    {% for term in (project,) + session.remarks.tags %}
    <category term="{{ term }}"/>
    {% endfor %}
    <summary>{{ project }}: {{ (counts.calls or 0) | plural("call" if session.entry.kind == "report" else "step") }}, {{ counts.failures | number }} failed. Duration: {{ session.entry.duration_ms | duration }}.</summary>
  </entry>
  {% endfor %}
</feed>
