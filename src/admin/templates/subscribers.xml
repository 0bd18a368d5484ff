<subscribers>
{%- for subscriber in subscribers %}
{%- let counts = subscriber.counts() %}
<subscriber clientId="{{ subscriber.client_id }}" subscriptionName="{{ subscriber.durable_name.as_deref().unwrap_or_default() }}" connectionId="{{ subscriber.connection_id() }}" destinationName="{{ subscriber.destination.name() }}" selector="{{ subscriber.selector }}" active="{% if subscriber.consumer.is_some() %}yes{% else %}no{% endif %}">
<stats pendingQueueSize="{{ counts[0] }}" dispatchedQueueSize="{{ counts[1] }}" dispatchedCounter="{{ counts[2] }}" enqueueCounter="{{ counts[3] }}" dequeueCounter="{{ counts[4] }}"/>
</subscriber>
{%- endfor %}
</subscribers>
