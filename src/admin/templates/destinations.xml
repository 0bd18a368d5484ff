<{{ element }}s>
{%- for (name, figures) in destinations %}
<{{ element }} name="{{ name.name() }}{{ name_suffix }}"><stats size="{{ figures.size }}" consumerCount="{{ figures.consumer_count }}" enqueueCount="{{ figures.counters.enqueued }}" dequeueCount="{{ figures.counters.dequeued }}"/></{{ element }}>
{%- endfor %}
</{{ element }}s>
